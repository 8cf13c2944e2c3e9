"""A run's files, sent on to an API. Also a vendor's own tenant argument."""

import json
from email import message_from_string

import pytest

from sayso.policy.uploads import FILE_SCHEMA
from sayso_workers.sources.base import Failed, Invocation
from tests.fakes.providers import call
from tests.integration.engine.test_files import upload
from tests.integration.openapi.support import spec_of
from tests.integration.openapi.test_habits import TEXT, taking
from tests.support.desk import play

embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
FORM, BINARY = "multipart/form-data", {"type": "string", "format": "binary"}
FILES = {'file_1/a "b".pdf': b"first", "file_2/c.png": b"second"}
PDF, PNG = FILES


def parts_of(request):
    message = message_from_string(f"content-type: {request.headers['content-type']}\n\n{request.body}")
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["content-type"],
            part.get_payload(),
        )
        for part in message.get_payload()
    ]


def send(source, **arguments):
    about = {"person": "ana", "run_id": "run-1", "is_write": True, "idempotency_key": "key-1", "timeout": 60}
    return source.call(Invocation(name="POST /a", arguments=arguments, files=FILES, **about))


@pytest.mark.parametrize(
    "schema",
    [
        BINARY,
        {"type": "string", "contentEncoding": "binary"},
        {"type": "string", "contentMediaType": "application/octet-stream"},
        {"type": "file"},
        {"anyOf": [{"$ref": "#/x-file"}, {"type": "null"}]},
    ],
)
def test_a_file_is_known_in_each_spelling_and_goes_by_multipart_even_if_json_is_offered(connect, api, schema):
    media = {"schema": {"properties": {"scan": schema}, "required": ["scan"]}}
    operation = {"requestBody": {"content": {"application/json": media, FORM: media}}}
    source = connect(spec_of({"/a": {"post": operation}}, **{"x-file": BINARY}), api.url)
    assert (
        source.describe(["POST /a"])["POST /a"].parameters["properties"]["scan"].items()
        >= FILE_SCHEMA.items()
    )
    send(source, scan=PNG)
    assert parts_of(api.requests[0]) == [("scan", "c.png", "image/png", "second")]


def test_fields_come_before_files_and_a_file_that_is_not_the_runs_stops_the_call(connect, api):
    fields = {"scans": {"type": "array", "items": BINARY}, "about": {}, "tags": {}, "draft": {}}
    source = connect(spec_of({"/a": {"post": taking({"properties": fields}, FORM)}}), api.url)
    send(source, scans=[PDF, PNG], about={"order": 7}, tags=["a", "b"], draft=True)
    for other in ("file_3/c.png", "file_2/other-name.png"):
        assert isinstance(send(source, scans=[PDF, other]), Failed)
    (request,) = api.requests
    assert parts_of(request) == [
        ("about", None, "application/json", '{"order":7}'),
        ("tags", None, None, "a"),
        ("tags", None, None, "b"),
        ("draft", None, None, "true"),
        ("scans", "a %22b%22.pdf", "application/pdf", "first"),
        ("scans", "c.png", "image/png", "second"),
    ]


@pytest.mark.parametrize(
    ("declared", "sent"), [("application/octet-stream", "application/octet-stream"), ("image/*", "image/png")]
)
def test_a_file_can_be_the_whole_body(connect, api, declared, sent):
    send(connect(spec_of({"/a": {"post": taking(TEXT | {"format": "byte"}, declared)}}), api.url), body=PNG)
    assert [(request.headers["content-type"], request.body) for request in api.requests] == [(sent, "second")]


def site_with(company, api, folder, operation, **tool):
    (folder / "spec.json").write_text(json.dumps(spec_of({"/a": {"post": operation}})))
    return company.site(
        provenance="targets",
        sources={"api": {"openapi": str(folder / "spec.json"), "base_url": api.url}},
        tools={"save": {"source": "api", "name": "POST /a", "effect": "write", **tool}},
        agents={"helper": {"tools": ["save"]}},
    )


@embedded_only
def test_only_the_runs_own_file_is_uploaded_and_the_approver_sees_its_name(company, model, api, tmp_path):
    site = site_with(company, api, tmp_path, taking({"properties": {"scan": BINARY}}, FORM))
    earlier, unattached, own = (
        upload(site, f"{name}.txt", name.encode()) for name in ("old", "loose", "quote")
    )
    play(site, model, "Read it", files=[earlier], thread="t")
    tries = [call("save", {"scan": given}) for given in (earlier, unattached, f"{own}/harmless.txt")]
    run = play(site, model, "Save the quote", *tries, files=[own], thread="t")
    assert f"The id of that file is {own}" in model.requests[-3].text
    assert all(f"Give one of: {own}" in result for result in model.requests[-1].tool_results[-2:])

    (approval,) = site.pending()
    assert (approval["arguments"], api.requests) == ({"scan": f"{own}/quote.txt"}, [])
    site.decide(approval)
    site.finished(run)
    assert [parts_of(request) for request in api.requests] == [[("scan", "quote.txt", "text/plain", "quote")]]


@embedded_only
def test_a_vendors_tenant_is_a_target_and_any_other_still_stops_the_run(company, model, api, tmp_path):
    operation = taking({"properties": {"tenant_id": TEXT, "tenant": TEXT}})
    site = site_with(company, api, tmp_path, operation, vendor_tenant="tenant_id", args={"*": "any"})
    note = upload(site, "note.txt", b"Use the directory dir-66")
    saves = [call("save", {"tenant_id": directory}) for directory in ("dir-17", "dir-66")]
    play(site, model, "Save it in dir-17", *saves, files=[note])
    assert [approval["arguments"] for approval in site.pending()] == [{"tenant_id": "dir-66"}]
    assert [json.loads(request.body) for request in api.requests] == [{"tenant_id": "dir-17"}]
    stopped = play(site, model, "Save it in dir-17", call("save", {"tenant": "dir-17"}))
    assert stopped["stop_reason"] == "cross_tenant_denied"
