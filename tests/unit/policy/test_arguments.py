import copy
import urllib.request
from typing import Literal

import pytest
from pydantic import BaseModel

from sayso.config.model import Limits
from sayso.config.tools import Companion, Tool
from sayso.errors import BadInput, LimitExceeded
from sayso.jsondata import canonical
from sayso.models import Contract
from sayso.policy.arguments import (
    arguments_for,
    finalize,
    names_other_tenant,
    offered,
    read_arguments,
    with_idempotency_key,
)


class Line(BaseModel):
    part: str
    quantity: int = 1
    note: str | None = None


class Courier(BaseModel):
    kind: Literal["courier"]
    speed: str = "slow"


class Pickup(BaseModel):
    kind: Literal["pickup"]
    dock: int = 4


class Order(BaseModel):
    lines: list[Line]
    spare: Line | None = None
    delivery: Courier | Pickup | None = None
    urgent: bool = False


ORDER = Order.model_json_schema()
COMMENT = {
    "properties": {
        "text": {"type": "string"},
        "notify": {"type": "boolean", "default": True},
        "author": {"type": "string"},
        "site": {"type": "string"},
        "key": {"type": "string", "minLength": 16, "default": "0" * 16},
    },
    "required": ["text", "author", "key"],
}
FIXED = {
    "notify": False,
    "author": {"from": "person"},
    "site": {"from": "tenant"},
    "key": {"from": "idempotency_key"},
}


def tool(**fixed):
    return Tool(source="erp", effect="write", fixed=fixed)


def final(arguments, schema, **fixed):
    return finalize(arguments, Contract("", schema), tool(**fixed), tenant_id="north", person="ana")


def refusal(arguments, schema, **fixed):
    with pytest.raises(BadInput) as caught:
        final(arguments, schema, **fixed)
    return str(caught.value)


def one(schema):
    return {"properties": {"v": schema}}


@pytest.mark.parametrize(
    ("raw", "read"), [("", {}), (" \n", {}), ('{"a": [1]}', {"a": [1]}), ({"é": 1}, {"é": 1})]
)
def test_arguments_are_read_from_text_or_an_object(raw, read):
    assert read_arguments(raw, Limits()) == read


@pytest.mark.parametrize(
    "raw",
    [
        "{",
        "[]",
        "null",
        '{"a":1,"a":2}',
        '{"a":NaN}',
        '{"a":1e999}',
        r'{"a":"\u0000"}',
        {"a": "\ud800"},
        {"a": {1}},
    ],
    ids=ascii,
)
def test_arguments_that_are_not_one_clean_object_are_refused(raw):
    with pytest.raises(BadInput):
        read_arguments(raw, Limits())


def test_a_refusal_names_the_limit():
    for raw in ({"a": "é" * 50}, '{"a":"' + "é" * 50 + '"}'):
        with pytest.raises(LimitExceeded, match=r"100 bytes \(limits.argument_bytes\)"):
            read_arguments(raw, Limits(argument_bytes=100))
    with pytest.raises(LimitExceeded, match="json_depth"):
        read_arguments("[" * 100_000, Limits())
    with pytest.raises(BadInput, match="digits"):
        read_arguments({"a": 10**5000}, Limits())


@pytest.mark.parametrize(
    "key", ["tenant", "tenant_id", "tenantId", "TENANT-ID", " Tenant ", "ｔｅｎａｎｔ", "tenant_ids"]
)
def test_another_tenant_is_noticed_under_any_spelling(key):
    for value in ("south", "North", 7, "", False, ["north", "south"], {"$ne": "north"}):
        assert names_other_tenant({"a": [{"b": {key: value}}]}, "north")
    for value in ("north", None, ["north"]):
        assert not names_other_tenant({key: value, "tenant_name": "Shoe shop", "lieutenant": "x"}, "north")


def test_only_the_very_argument_that_is_exempt_may_name_a_vendors_tenant():
    exempt = ["tenant_id", "links.*.tenant"]
    assert not names_other_tenant({"tenant_id": "d-1", "links": [{"tenant": "d-2"}]}, "north", exempt)
    for arguments in ({"tenantId": "d-1"}, {"a": {"tenant_id": "d-1"}}, {"tenant_id": {"tenant": "d-1"}}):
        assert names_other_tenant(arguments, "north", exempt)


def test_no_depth_hides_another_tenant():
    arguments = {"tenant": "south"}
    for _ in range(5000):
        arguments = {"a": [arguments]}
    assert names_other_tenant(arguments, "north")


def test_every_spelling_of_one_write_ends_the_same():
    short = {"lines": [{"part": "P-17"}]}
    long = {"urgent": False, "spare": None, "lines": [{"note": None, "quantity": 1.0, "part": "P-17"}]}
    untouched = copy.deepcopy(long)
    expected = '{"lines":[{"part":"P-17","quantity":1}],"urgent":false}'
    assert canonical(final(short, ORDER)) == canonical(final(long, ORDER)) == expected
    assert long == untouched


def test_defaults_come_from_the_branch_that_the_value_takes():
    result = final({"lines": [], "spare": {"part": "A"}, "delivery": {"kind": "pickup"}}, ORDER)
    assert result["spare"] == {"part": "A", "quantity": 1}
    assert result["delivery"] == {"kind": "pickup", "dock": 4}
    assert final(result, ORDER) == result


def test_defaults_reach_through_a_schema_that_refers_to_itself():
    tree = {"properties": {"size": {"default": 1}, "child": {"$ref": "#"}}}
    assert final({"child": {"child": {}}}, tree) == {"size": 1, "child": {"size": 1, "child": {"size": 1}}}


def test_a_null_is_kept_unless_it_is_the_default():
    assert final({"v": None}, one({"type": ["string", "null"], "default": "a"})) == {"v": None}
    assert final({"v": None}, {**one({"default": None}), "required": ["v"]}) == {"v": None}
    assert final({"v": None}, one({"type": "string", "default": None})) == {}


def test_a_default_that_breaks_its_own_schema_is_not_sent():
    assert final({}, one({"type": "boolean", "default": "false"})) == {}


def test_a_default_is_not_shared_between_calls():
    schema = one({"default": []})
    final({}, schema)["v"].append(1)
    assert final({}, schema) == {"v": []}


def test_faults_are_listed_by_path_and_nothing_is_coerced():
    assert refusal({"lines": [{"quantity": "2"}], "spare": {"part": 1}, "nonce": 1}, ORDER) == (
        "The arguments are not valid: nonce is not an argument of this tool; "
        "lines.0.quantity must be of type integer; lines.0.part is required; "
        "spare.part must be of type string."
    )
    assert "spare must be of type object or null" in refusal({"lines": [], "spare": 3}, ORDER)
    assert "v.x is not a known field" in refusal({"v": {"x": 1}}, one({"additionalProperties": False}))


def test_the_message_is_short_however_much_is_wrong():
    assert len(refusal({"lines": ["x" * 1000] * 1000, **{str(n) * 999: 1 for n in range(99)}}, ORDER)) < 2000


def test_a_made_up_argument_needs_the_schema_to_invite_it():
    assert "x_a is not an argument" in refusal({"x_a": 1}, {"type": "object"})
    for invitation in (
        {"additionalProperties": True},
        {"additionalProperties": {}},
        {"patternProperties": {"^x_": {}}},
        {"$ref": "#/$defs/a", "$defs": {"a": {"allOf": [{"properties": {"x_a": {}}}]}}},
    ):
        assert final({"x_a": 1}, invitation) == {"x_a": 1}
    assert "y is not an argument" in refusal({"y": 1}, {"patternProperties": {"^x_": {}}})


def test_the_host_sets_fixed_arguments_and_the_key_comes_last():
    arguments = final({"text": "hi"}, COMMENT, **FIXED)
    assert arguments == {"text": "hi", "notify": False, "author": "ana", "site": "north"}
    assert with_idempotency_key(arguments, tool(**FIXED), "k1") == {**arguments, "key": "k1"}


@pytest.mark.parametrize("name", FIXED)
def test_a_planner_may_not_set_a_fixed_argument(name):
    assert f"{name} is not an argument" in refusal({"text": "hi", name: False}, COMMENT, **FIXED)


def test_an_unfit_fixed_value_is_refused_without_being_shown():
    message = refusal({"text": "hi"}, COMMENT, **{**FIXED, "notify": "hidden"})
    assert "operator" in message
    assert "hidden" not in message


def test_a_planner_is_not_shown_fixed_arguments():
    contract = Contract("Comment.", {"$ref": "#/$defs/c", "$defs": {"c": copy.deepcopy(COMMENT)}})
    shown = offered(contract, tool(**FIXED))
    assert shown.parameters["$defs"]["c"] == {
        "properties": {"text": {"type": "string"}},
        "required": ["text"],
    }
    assert contract.parameters["$defs"]["c"] == COMMENT
    assert offered(copy.deepcopy(contract), tool(**FIXED)) is shown


def test_what_a_fixed_argument_needs_is_required_and_its_name_is_not_shown():
    needs = {"notify": ["text"], "tag": ["notify", "text"], "text": ["notify"]}
    shown = offered(Contract("Comment.", {"dependentRequired": needs}), tool(notify=False))
    assert shown.parameters == {"required": ["text"], "dependentRequired": {"tag": ["text"]}}


@pytest.mark.parametrize("root", [{"$ref": "#/$defs/c"}, {"allOf": [{"$ref": "#/$defs/c"}]}])
def test_a_lookup_gets_the_arguments_that_it_declares_at_one_remove(root):
    contract = Contract("Find.", {**root, "$defs": {"c": COMMENT}})
    of_write = {"text": "hi", "notify": True, "other": 1}
    assert arguments_for(Companion(tool="find"), contract, tool(notify=False), of_write) == {"text": "hi"}


def test_the_declared_dialect_is_honoured():
    schema = {
        "$schema": "http://json-schema.org/draft-04/schema#",
        **one({"minimum": 0, "exclusiveMinimum": True}),
    }
    assert final({"v": 1}, schema) == {"v": 1}
    assert refusal({"v": 0}, schema)


def test_money_is_a_multiple_of_a_cent():
    assert final({"v": 19.99}, one({"multipleOf": 0.01})) == {"v": 19.99}
    assert "multiple of 0.01" in refusal({"v": 19.999}, one({"multipleOf": 0.01}))


def test_no_value_makes_validation_hang():
    assert "too long" in refusal({"v": "a" * 80 + "!"}, one({"pattern": "^(a|aa)+$"}))
    items = [{"n": n} for n in range(20_000)]
    assert "must not repeat" in refusal({"v": [*items, {"n": 19_999.0}]}, one({"uniqueItems": True}))


@pytest.mark.parametrize(
    "schema",
    [
        one({"type": "text"}),
        one({"pattern": "("}),
        one({"$ref": "#/nowhere"}),
        one({"$ref": "#/properties/v"}),
        one({"const": float("nan")}),
        {"properties": []},
        {"$schema": 7},
    ],
)
def test_a_broken_schema_is_bad_input(schema):
    assert "schema" in refusal({"v": "a"}, schema)


def test_a_reference_is_never_fetched(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(urllib.request, "urlopen", lambda *request, **_: opened.append(request))
    reference = {"$ref": (tmp_path / "other.json").as_uri()}
    for schema in (one(reference), one({"not": reference})):
        assert "broken" in refusal({"v": "a"}, schema)
    assert not opened
