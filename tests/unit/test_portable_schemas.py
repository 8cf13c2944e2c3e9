import json

import pytest

from sayso.config.model import Limits
from sayso.errors import BadInput
from sayso.policy.arguments import read_arguments
from sayso_orchestrator.planners.llm.schemas import portable

TEXT = {"type": "string"}
LINE = {"type": "object", "properties": {"unit price": TEXT, "parts": {"$ref": "#/properties/lines[]"}}}
ORDER = {
    "type": "object",
    "properties": {
        "$top": TEXT,
        "top": TEXT,
        "名前": TEXT,
        "lines[]": {"type": "array", "items": {"anyOf": [LINE, {"type": "null"}]}},
        "labels": {"type": "object", "additionalProperties": TEXT},
    },
    "required": ["$top"],
}


def test_renamed_properties_map_back_at_any_depth_but_keys_of_a_map_do_not():
    schema = portable(ORDER)
    written = {
        "top_2": "a",
        "top": "b",
        "field": "c",
        "lines": [{"parts": [{"unit_price": "1"}]}, None],
        "labels": {"unit_price": "top_2"},
    }

    assert (list(schema.sent["properties"]), schema.sent["required"]) == (list(written), ["top_2"])
    assert json.loads(schema.restore(json.dumps(written))) == {
        "$top": "a",
        "top": "b",
        "名前": "c",
        "lines[]": [{"parts": [{"unit price": "1"}]}, None],
        "labels": {"unit_price": "top_2"},
    }
    assert portable(json.loads(json.dumps(ORDER))) is schema


def test_mapping_back_hides_nothing_from_the_gate():
    schema = portable(ORDER)

    assert json.loads(schema.restore('{"top_2": "a", "$top": "b"}')) == {"top_2": "a", "$top": "b"}
    with pytest.raises(BadInput, match="twice"):
        read_arguments(schema.restore('{"top_2": "a", "top_2": "b"}'), Limits())


def test_what_a_schema_loses_is_told_in_words():
    def branch(kind, name, member):
        return {"properties": {"kind": {"const": kind}, name: member}, "required": ["kind", name]}

    sent = portable(
        {"oneOf": [branch("mail", "to", TEXT | {"pattern": "@"}), branch("sms", "no", TEXT)]}
    ).sent

    assert sent["required"] == ["kind"]
    assert sent["properties"]["kind"] == {"anyOf": [{"const": "mail"}, {"const": "sms"}]}
    assert sent["properties"]["to"] == TEXT | {"description": "Must match the pattern @"}
    assert '(kind="mail", to) or (kind="sms", no)' in sent["description"]


def test_a_broken_schema_does_not_spoil_the_request():
    assert portable({"anyOf": 7}).sent == {"type": "object", "properties": {}}
