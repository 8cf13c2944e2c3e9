"""What is checked at load, and what counts as evidence. No process is needed."""

import json

import pytest

from sayso.config.loading import load_config
from sayso.config.problems import ConfigError
from sayso_orchestrator.runs.learning import could_be_echo, holds
from tests.support.memory import MEMORY
from tests.support.sites import merged

MAPPING = {
    "subject": "a:{result.id}",
    "attribute": "b",
    "value": "result.b",
    "source": "erp",
    "valid_for": "1d",
}
TENANT = {
    "sources": {"erp": {"python": "erp"}},
    "tools": {"read": {"source": "erp", "effect": "read", "facts": [MAPPING]}},
    "memory": MEMORY,
}


def mapping(**changes):
    return {"tools": {"read": {"facts": [MAPPING | changes]}}}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (mapping(source="epr"), "no memory source named 'epr'"),
        (mapping(value="args.b"), "value comes from the result"),
        (mapping(subject="a:{id}"), "starts with result or args"),
        (mapping(record="{result.id"), "brace has no partner"),
        (mapping(subject="{result.x.*.id}", value="result.y.*.b"), "runs over a list that `value` does not"),
        ({"memory": None}, "has no `memory.sources`"),
        ({"tools": {"read": {"secret": True}}}, "nothing from a secret tool"),
        ({"tools": {"remember": {"source": "erp", "effect": "write"}}}, "name of a built-in tool"),
        ({"tools": {"read": {"source": "@sayso"}}}, "not a valid name"),
        (
            {"tools": {"buy": {"source": "erp", "effect": "write", "lookup": "search_memory"}}},
            "a built-in tool",
        ),
    ],
)
def test_a_faulty_configuration_is_refused_with_its_cause(tmp_path, changes, cause):
    path = tmp_path / "sayso.yaml"
    path.write_text(json.dumps({"version": 1, "tenants": {"a": merged(TENANT, changes)}}))
    with pytest.raises(ConfigError) as refusal:
        load_config(path)
    assert cause in str(refusal.value)


def test_a_result_holds_only_whole_values_and_phrases():
    result = {"voltage": 380, "notes": ["Pump-19 is at -5 C, in  Room B.", "Paid 1.250,50 to rui@a.example"]}
    for value in ("380", "pump-19", "-5 C", "room b", "1.250,50", "rui@a.example"):
        assert holds(result, value), value
    for value in ("38", "pump", "19", "5 C", "250", "1.250", "a.example", "voltage", ".", "380 Pump-19"):
        assert not holds(result, value), value


def test_an_echo_is_known_however_the_tool_respelled_it():
    assert could_be_echo({"amount": 380, "unit": "v"}, "380 V")
    assert could_be_echo({"filter": {"EQ19": True}}, "eq-19")
    assert not could_be_echo({"id": "eq-19"}, "pump-19")
