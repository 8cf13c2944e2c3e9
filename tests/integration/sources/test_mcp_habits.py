"""What servers have been reported to do, in their handshakes, their lists and their results."""

import json

import pytest
from mcp.client import session

from sayso.config.model import Config
from sayso.provenance.trusted_values import trusted_values_of
from sayso_workers.sources import pool as pool_module
from sayso_workers.sources.base import Failed, Succeeded
from tests.integration.sources.support import call, server, site

NO_ARGUMENTS = {"type": "object"}
EITHER = [{"type": "object", "required": ["id"]}, {"type": "object", "required": ["name"]}]
DIALECT = {"$schema": "http://json-schema.org/draft-07/schema#"}
MENDED = {
    "empty": ({}, NO_ARGUMENTS),
    "dialect_only": (DIALECT, DIALECT | NO_ARGUMENTS),
    "union": ({"anyOf": EITHER}, {"anyOf": EITHER} | NO_ARGUMENTS),
    "null_required": ({"type": "object", "properties": None, "required": None}, NO_ARGUMENTS),
}
FAULTY = {
    "scalar": ({"inputSchema": {"type": "string"}}, "inputSchema.type is not as MCP requires"),
    "bare": ({}, "inputSchema is missing"),
    "numbered": ({"inputSchema": NO_ARGUMENTS, "description": 7}, "description is not as MCP requires"),
}


def with_tool(folder, source, **settings):
    tenant = {"sources": {"erp": source}, "tools": {"typed": {"source": "erp", "effect": "read", **settings}}}
    config = Config.model_validate({"version": 1, "tenants": {"a": tenant}})
    config._folder = folder
    return config


def test_a_faulty_tool_is_named_and_hides_no_other(pool, tmp_path):
    extra = [{"name": name, "inputSchema": schema} for name, (schema, _) in MENDED.items()]
    extra += [{"name": name, **entry} for name, (entry, _) in FAULTY.items()]
    erp = pool.get(site(tmp_path, server("unruly", EXTRA_TOOLS=json.dumps([None, *extra]))), "a", "erp")
    offers = {offer.name: offer.contract for offer in erp.discover()}
    for name, (_, schema) in MENDED.items():
        assert offers[name].parameters == schema
    for name, (_, cause) in FAULTY.items():
        assert offers[name] == f"The MCP server's description of {name} is faulty: {cause}."
    assert "the entry is not as MCP requires" in offers["tool number 1"]
    assert erp.describe(["bare"]) == {"bare": offers["bare"]}
    assert call(erp, "bare") == Failed(offers["bare"])
    assert call(erp, "about").result["calls"] == ["about"]


@pytest.mark.parametrize("cursor", ["", "3"])
def test_a_list_ends_at_a_cursor_that_leads_nowhere_new(pool, tmp_path, cursor):
    erp = pool.get(site(tmp_path, server("unruly", LAST_CURSOR=cursor)), "a", "erp")
    assert {"echo", "hold", "flood"} <= {offer.name for offer in erp.discover()}


@pytest.mark.parametrize("habit", ["exit", "ignore"])
def test_a_server_that_exits_on_the_probe_or_ignores_it_still_opens(pool, tmp_path, monkeypatch, habit):
    if habit == "ignore":
        monkeypatch.setattr(session, "DISCOVER_TIMEOUT_SECONDS", 0.1)
    erp = pool.get(site(tmp_path, server("unruly", ON_PROBE=habit)), "a", "erp")
    assert call(erp, "about").result["calls"] == ["about"]


def test_a_slow_start_gets_the_timeout_of_its_tools(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(pool_module, "START_SECONDS", 0.01)
    slow = {
        "mcp": {"command": ["sh", "-c", 'sleep 0.3; exec "$@"', "sh", *server("unruly")["mcp"]["command"]]}
    }
    hasty = pool.get(with_tool(tmp_path, slow, timeout="50ms"), "a", "erp")
    assert "did not start within 0.05s. A longer `timeout`" in call(hasty, "about").message
    patient = pool.get(with_tool(tmp_path, slow, timeout="2m"), "a", "erp")
    assert isinstance(call(patient, "about"), Succeeded)


def test_text_under_an_output_schema_is_given_and_vouches_for_nothing(pool, tmp_path):
    config = with_tool(tmp_path, server("unruly"), trusted={"stock": "part", "*": "part"})
    erp, tenant = pool.get(config, "a", "erp"), config.tenants["a"]
    for text in ('{"stock": 4711}', "4711 in stock"):
        outcome = call(erp, "typed", content=[{"type": "text", "text": text}])
        assert outcome == Succeeded(text, is_unchecked=True)
        assert trusted_values_of(tenant, "typed", {}, outcome.result) == {}
    checked = call(erp, "typed", content=[], structuredContent={"stock": 4711})
    assert trusted_values_of(tenant, "typed", {}, checked.result)["stock"]
