"""Habits of vendors' own specs, and of specs in public bug reports."""

import json

import pytest

from sayso_workers.sources.base import Failed
from tests.integration.openapi.support import spec_of, use
from tests.integration.openapi.test_references import write

TEXT = {"type": "string"}


def taking(schema, media_type="application/json"):
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


def test_a_fragment_only_tells_the_operations_of_one_path_apart(connect, api):
    paths = {path: {"get": {}} for path in ("/docs/{id}", "/docs/{id}#link", "/docs/trash#all")}
    source = connect(spec_of(paths), api.url)
    for name in ("GET /docs/{id}", "GET /docs/{id}#link"):
        use(source, name, id="7")
        assert "another operation" in use(source, name, id="trash").message
    assert [request.line for request in api.requests] == ["GET /docs/7"] * 2


def test_a_query_in_the_path_is_sent_and_no_argument_replaces_it(connect, api):
    parameters = [
        {"name": "beta", "in": "query"},
        {"name": "more", "in": "query", "schema": {"type": "object"}},
        {"name": "words", "in": "path", "required": True, "schema": TEXT},
    ]
    path = "/find?beta=true&all&q={words}"
    source = connect(spec_of({path: {"get": {"operationId": "find", "parameters": parameters}}}), api.url)
    assert list(source.describe(["find"])["find"].parameters["properties"]) == ["more", "q"]
    use(source, "find", q="a/b&beta=no")
    assert isinstance(use(source, "find", q="a", more={"Beta": "no"}), Failed)
    assert [request.line for request in api.requests] == ["GET /find?beta=true&all&q=a%2Fb%26beta%3Dno"]


def test_a_map_of_properties_may_be_a_reference(connect, api):
    shared = {"size": {"type": "integer"}, "id": {"readOnly": True}}
    whole = {"properties": {"$ref": "#/x-shared"}}
    body = {"allOf": [whole, {"properties": {"part": whole, "$ref": TEXT}}]}
    source = connect(spec_of({"/a": {"post": taking(body)}}, **{"x-shared": shared}), api.url)
    arguments = source.describe(["POST /a"])["POST /a"].parameters["properties"]
    assert arguments == {
        "size": shared["size"],
        "part": {"properties": {"size": shared["size"]}},
        "ref": TEXT,
    }


def test_paths_share_one_file_and_point_into_another_by_an_escaped_path(connect, api, tmp_path):
    pump = {"parameters": [{"name": "id", "in": "path", "schema": {"type": "integer"}}], "get": {}}
    paths = {
        "/pumps/{id}": {"$ref": "./pump.json"},
        "/old-pumps/{id}": {"$ref": "./pump.json"},
        "/notes": {"$ref": "paths/v1/notes.json#/~1notes"},
    }
    notes = {"/notes": {"post": taking({"$ref": "./../../note.json"})}}
    write(
        tmp_path, {"pump.json": pump, "paths/v1/notes.json": notes, "note.json": {"properties": {"a": TEXT}}}
    )
    source = connect(spec_of(paths), api.url)
    use(source, "GET /pumps/{id}", id=1)
    use(source, "GET /old-pumps/{id}", id=2)
    use(source, "POST /notes", a="b")
    assert [request.line for request in api.requests] == ["GET /pumps/1", "GET /old-pumps/2", "POST /notes"]
    assert json.loads(api.requests[-1].body) == {"a": "b"}


def test_a_string_of_any_media_type_is_sent_as_it_is(connect, api):
    use(connect(spec_of({"/a": {"post": taking(TEXT, "application/jwt")}}), api.url), "POST /a", body="a.b.c")
    assert [(sent.headers["content-type"], sent.body) for sent in api.requests] == [
        ("application/jwt", "a.b.c")
    ]


@pytest.mark.parametrize(
    ("path", "operation", "cause"),
    [
        ("/<upload_url>", {}, "a placeholder"),
        ("/a{?page,size}", {}, "braces"),
        ("/a?q=name:{name}", {}, "braces"),
        ("/a", taking({"type": "object"}, "application/xml"), "its body is application/xml"),
        ("/a", taking(TEXT, "text/x\r\nx-admin: 1"), "only JSON, forms, text and files"),
    ],
)
def test_what_cannot_be_sent_is_named(connect, api, path, operation, cause):
    (offer,) = connect(spec_of({path: {"post": operation}}), api.url).discover()
    assert cause in offer.contract
