"""The `args` that `sayso tools discover` proposes."""

import pytest

from sayso.config.tools import Tool
from sayso.policy.json_schema import Schema
from sayso_orchestrator.cli.argument_kinds import propose_kinds

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def record(**properties):
    return {"type": "object", "properties": properties}


def kinds(schema, tool="save", effect="write"):
    proposed = propose_kinds(Schema(schema), tool, effect)
    assert Tool(source="erp", effect=effect, args=proposed).args == proposed
    return proposed


@pytest.mark.parametrize(
    ("name", "schema", "kind"),
    [
        ("emailBody", STRING, "text"),
        ("note", {"anyOf": [STRING, {"type": "null"}]}, "text"),
        ("unit_cost", {"type": "number"}, "any"),
        ("urgent", {"type": "boolean"}, "any"),
        ("status", {"enum": ["open", "shut"]}, "any"),
        ("due", STRING | {"format": "date"}, "any"),
        ("vendorID", INTEGER, "vendor"),
        ("account_number", INTEGER, "account"),
        ("cc", {"type": "array", "items": STRING}, "email"),
        ("content", STRING | {"format": "uri"}, "link"),
        ("ticket", INTEGER, None),
        ("message", INTEGER, None),
        ("message", STRING | {"format": "uuid"}, None),
        ("text_id", STRING, None),
        ("role", {"enum": ["admin", "guest"]}, None),
        ("body", {}, None),
        ("body", {"anyOf": [STRING, record(to=STRING)]}, None),
        ("filter", record(title=STRING), None),
        ("${HOME}.note", STRING, None),
    ],
)
def test_an_argument_in_doubt_stays_a_target(name, schema, kind):
    assert kinds(record(**{name: schema})) == ({name: kind} if kind else {})


def test_nested_and_listed_arguments_get_paths():
    items = {"type": "array", "items": record(partId=STRING, quantity=INTEGER)}
    assert kinds(record(body=record(vendor=record(id=STRING), items=items))) == {
        "body.vendor.id": "vendor",
        "body.items.*.partId": "part",
        "body.items.*.quantity": "any",
    }


def test_the_title_of_what_is_deleted_is_a_target():
    assert kinds(record(title=STRING), effect="delete") == kinds(record(title=STRING), "removeEvent") == {}


def test_a_large_recursive_schema_is_cut_short():
    branches = {f"branch{number}": {"$ref": "#"} for number in range(200)}
    assert kinds(record(**branches)) == {}
    assert 1 < len(kinds(record(note=STRING, **branches))) <= 60
