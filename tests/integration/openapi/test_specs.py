"""Specs as people really write them."""

import json
import re
from urllib.parse import unquote

import pytest

from sayso.errors import BadInput
from sayso.policy.arguments import names_other_tenant
from sayso_workers.sources.base import Failed, SourceUnavailable
from tests.integration.openapi.support import MESSY, spec_of, use
from tests.integration.sources.support import call

COMMENT = "POST /workorders/{id}/comments"


@pytest.fixture
def plant(connect, api):
    return connect(MESSY, f"{api.url}/v2/")


def arguments_of(source, name):
    return list(source.describe([name])[name].parameters["properties"])


def test_query_styles_are_sent_below_the_base_url_whatever_the_servers_say(plant, api):
    use(
        plant,
        "findAssets",
        top=5,
        tag=["a b", "c"],
        ids=[1, "x,y"],
        sites=["n", "s"],
        filter={"age": {"gt": 2}},
        extra={"color": "red"},
        where={"ok": True},
        page_size=9,
        situacao="no",
    )
    assert "ids=1,x%2Cy" in api.requests[0].line
    assert unquote(api.requests[0].line) == (
        "GET /v2/assets?$top=5&tag=a b&tag=c&ids=1,x,y&sites=n|s&filter[age][gt]=2&color=red"
        '&where={"ok":true}&page[size]=9&situação=no'
    )


@pytest.mark.parametrize("key", ["$top", "TAG[]", "_method"])
def test_the_keys_of_a_map_cannot_pose_as_other_parameters(plant, api, key):
    assert isinstance(use(plant, "findAssets", extra={key: "x"}), Failed)
    assert api.requests == []


def test_path_query_header_and_body_get_flat_names(plant, api):
    assert arguments_of(plant, "saveAsset") == "id dry If-Match X-Plant body_id name state parent".split()  # noqa: SIM905
    body = {"name": "Pump", "state": None, "parent": {"code": "a", "within": {"code": "b"}}}
    use(plant, "saveAsset", id=1, body_id=2, dry=True, **body, **{"X-Plant": "north 1", "If-Match": '"v1"'})
    (request,) = api.requests
    assert (request.line, json.loads(request.body)) == ("PUT /v2/assets/1?dry=true", body | {"id": 2})
    assert (request.headers["x-plant"], request.headers["if-match"]) == ("north 1", '"v1"')
    assert isinstance(use(plant, "saveAsset", id=1, name="a", **{"X-Plant": "a\r\nX-Admin: 1"}), Failed)
    assert len(api.requests) == 1


def test_a_configured_header_is_no_argument(connect, api):
    source = connect(MESSY, api.url, headers={"x-PLANT": "south"})
    assert "X-Plant" not in arguments_of(source, "saveAsset")
    assert isinstance(call(source, "saveAsset", id=1, **{"X-Plant": "north"}), Failed)
    use(source, "saveAsset", id=1, name="Pump", parent=None)
    assert [request.headers.get_all("x-plant") for request in api.requests] == [["south"]]


@pytest.mark.parametrize(
    ("name", "arguments", "fault"),
    [
        ("findAssets", {"top": 0}, "top must be more than 0"),
        ("saveAsset", {"created": "now"}, "created is not an argument"),
        ("saveAsset", {"name": None}, "name must be of type string"),
        ("saveAsset", {"parent": {"code": "a", "within": {}}}, "parent.within.code is required"),
        ("addPart", {"body": {"size": 1}}, "kind is required"),
        (COMMENT, {"id": "1", "tenant_id_": "a"}, "text"),
    ],
)
def test_the_gate_holds_arguments_to_the_spec(plant, name, arguments, fault):
    with pytest.raises(BadInput, match=fault):
        use(plant, name, **arguments)


def test_a_parent_that_lists_its_children_can_be_checked(plant, api):
    use(plant, "addPart", body={"kind": "Bolt"})
    assert (api.requests[0].headers["content-type"], api.requests[0].body) == (
        "application/json",
        '{"kind":"Bolt"}',
    )


def test_an_operation_needs_no_id_and_no_declared_path_parameter(plant, api):
    use(plant, COMMENT, id="742", text="Olá")
    assert (api.requests[0].line, api.requests[0].body) == (
        "POST /v2/workorders/742/comments",
        '{"text":"Olá"}',
    )


def test_a_renamed_tenant_argument_is_still_known_to_the_gate(plant):
    assert sum(names_other_tenant({name: "b"}, "a") for name in arguments_of(plant, COMMENT)) == 2


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("findAsset", "no such operation (the nearest is findAssets)"),
        ("twice", "DELETE /assets/{id} and GET /workorders/{id}/comments"),
        ("upload", "its multipart body is not one object with named fields"),
        ("asUser", "X-User-Id, which no model may set"),
        ("dangling", "#/components/schemas/Gone points at nothing"),
        ("mistyped", "wrong at properties.size.type"),
        ("circular", "leads back to itself"),
        ("outside", "a step out of the base URL"),
    ],
)
def test_an_unusable_operation_is_named_with_its_cause(plant, name, cause):
    problem = plant.describe([name])[name]
    assert problem.startswith(f"{name} in {MESSY} cannot be a tool")
    assert cause in problem
    assert call(plant, name) == Failed(problem)


def test_a_remote_ref_is_never_fetched(connect, api):
    remote = {"$ref": f"{api.url}/part.json"}
    body = {"content": {"application/json": {"schema": {"properties": {"part": remote}}}}}
    source = connect(spec_of({"/a": {"post": {"requestBody": body}}, "/b": remote}), api.url)
    assert all("never fetched" in each for each in source.describe(["POST /a", "GET /b"]).values())
    assert api.requests == []


def test_shared_schemas_do_not_multiply(connect, api):
    refs = [{"$ref": f"#/components/schemas/S{at}"} for at in range(301)]
    schemas = {f"S{at}": {"properties": dict.fromkeys("ab", refs[at + 1])} for at in range(300)} | {
        "S300": {}
    }
    paths = {"/a": {"post": {"requestBody": {"content": {"application/json": {"schema": refs[0]}}}}}}
    source = connect(spec_of(paths, components={"schemas": schemas}), api.url)
    assert len(source.describe(["POST /a"])["POST /a"].parameters["$defs"]) == 300


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b"{", "not valid JSON"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.json", b'{"swagger": "2.0"}', "convert it from Swagger 2.0"),
        ("a.json", b'{"openapi": "3.0.0", "paths": 1}', "`paths` is not a map"),
        ("a.yaml", b"openapi: 3.0.0\npaths: [\n", "line 3"),
        ("a.yaml", b"title: caf\xe9", "byte 10 is not valid UTF-8"),
        ("a.yaml", ALIAS_BOMB.encode(), "aliases expand"),
        ("a.yaml", b"a: " + b"[" * 5000, "line 1: values nest more than 200 levels"),
        ("a.yaml", b"a: 1\nb: &b [*b]", "line 2: there is no finished anchor named 'b'"),
        ("a.yaml", None, "cannot be read"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_an_unusable_file_is_named_with_its_cause(connect, api, tmp_path, name, content, cause):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceUnavailable, match=f"{name} cannot be used: .*{re.escape(cause)}"):
        connect(name, api.url).describe(["x"])


def test_an_id_that_moves_to_another_route_changes_its_contract(connect, api):
    def digest(method):
        source = connect(spec_of({"/a": {method: {"operationId": "look"}}}), api.url)
        return source.describe(["look"])["look"].digest

    assert digest("get") == digest("get") != digest("delete")
