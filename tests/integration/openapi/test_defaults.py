"""An omitted argument is judged by its default, and is neither shown nor sent."""

import json

from tests.integration.openapi.support import Offers, spec_of, tool
from tests.support.deployment import run_sayso
from tests.support.sites import BUDGET

JOB = {
    "name": {"type": "string"},
    "anyone_may_run": {"type": "boolean", "default": True},
    "runners": {"type": "integer", "default": 4},
    "steps": {"type": "array", "items": {"properties": {"run": {}, "as_root": {"default": True}}}},
}
BODY = {"required": True, "content": {"application/json": {"schema": {"properties": JOB}}}}
QUERY = [
    {"name": "runners", "in": "query", "required": True, "schema": {"type": "integer"}},
    {"name": "archived", "in": "query", "schema": {"type": "boolean", "default": False}},
]
RENAME = {"id": "J-1", "name": "Nightly", "steps": [{"run": "make"}]}
ALLOW = {"name": "writes", "decision": "allow", "effect": "write"}


def agent(*steps):
    script = [{"calls": [{"tool": "save", "arguments": arguments}]} for arguments in steps]
    return {"script": [*script, {"answer": "Done."}], "tools": ["save"], "budget": BUDGET}


def jobs_site(company, api, folder, rules, save=None, **agents):
    paths = {"/jobs/{id}": {"put": {"requestBody": BODY}}, "/jobs": {"get": {"parameters": QUERY}}}
    (folder / "jobs.json").write_text(json.dumps(spec_of(paths)))
    common = {"source": "jobs", "untrusted_text": False}
    return company.site(
        sources={"jobs": {"openapi": str(folder / "jobs.json"), "base_url": api.url}},
        tools={
            "save": {"name": "PUT /jobs/{id}", "effect": "write", **common, **(save or {})},
            "find": {"name": "GET /jobs", "effect": "read", **common},
        },
        rules=rules,
        agents=agents,
    )


def bodies(api):
    return [json.loads(request.body) for request in api.requests if request.line.startswith("PUT")]


def test_a_default_is_judged_but_neither_shown_nor_sent(company, api, tmp_path):
    as_root = {
        "name": "root",
        "decision": "ask",
        "tool": "save",
        "when": {"arg": "steps.0.as_root", "eq": True},
    }
    spelled_out = RENAME | {"anyone_may_run": True}
    site = jobs_site(company, api, tmp_path, [ALLOW, as_root], twice=agent(RENAME, spelled_out))
    run = site.start(agent="twice")
    (approval,) = site.pending()
    assert approval["arguments"] == RENAME
    assert site.decide(approval).is_success
    assert site.finished(run)["stop_reason"] == "accepted"
    assert bodies(api) == [{"name": "Nightly", "steps": [{"run": "make"}]}]


def test_an_edit_sends_only_what_the_approver_wrote_even_if_that_is_the_default(company, api, tmp_path):
    site = jobs_site(company, api, tmp_path, [], {"precheck": "find"}, rename=agent(RENAME))
    run = site.start(agent="rename")
    (approval,) = site.pending()
    assert site.decide(approval, "edit", arguments=RENAME | {"runners": 4}).is_success
    site.finished(run)
    assert bodies(api) == [{"name": "Nightly", "steps": [{"run": "make"}], "runners": 4}]
    assert {request.line for request in api.requests[:-1]} == {"GET /jobs?runners=4"}


def test_later_rules_totals_and_replay_read_the_default(company, api, tmp_path):
    site = jobs_site(company, api, tmp_path, [ALLOW], rename=agent(RENAME))
    site.ask(agent="rename")
    total = {"total": {"sum": "runners", "by": "tenant", "window": "1d"}, "gt": 7}
    site.change(rules=[ALLOW, {"name": "cap", "decision": "deny", "tool": "save", "when": total}])
    site.ask(agent="rename")
    assert bodies(api) == [{"name": "Nightly", "steps": [{"run": "make"}]}]

    rule = {"name": "closed", "decision": "allow", "tool": "save", "when": {"arg": "runners", "eq": 4}}
    candidate = tmp_path / "candidate.yaml"
    candidate.write_text(
        json.dumps(company.config | {"tenants": {site.name: site.config | {"rules": [rule]}}})
    )
    done = run_sayso("policy", "replay", str(candidate), "--json", env=site.deployment.env, cwd=tmp_path)
    changes = json.loads(done.stdout)["changes"]
    assert [(change["was"]["verdict"], change["would_be"]["verdict"]) for change in changes] == [
        ("deny", "allow")
    ]


def test_an_mcp_tool_is_sent_no_default(company, tmp_path):
    offers = Offers(tmp_path, tool("save", title=JOB["name"], anyone_may_run=JOB["anyone_may_run"]))
    rule = {
        "name": "open",
        "decision": "allow",
        "tool": "save",
        "when": {"arg": "anyone_may_run", "eq": True},
    }
    site = company.site(
        sources={"jobs": offers.source},
        tools={"save": {"source": "jobs", "effect": "write"}},
        rules=[rule],
        agents={"rename": agent({"title": "Nightly"})},
    )
    site.ask(agent="rename")
    assert offers.count('call save {"title": "Nightly"}') == 1


def test_a_rule_that_denies_an_id_also_denies_it_in_the_body(company, api, tmp_path):
    body = {"content": {"application/json": {"schema": {"properties": {"id": {"type": "string"}}}}}}
    (tmp_path / "jobs.json").write_text(json.dumps(spec_of({"/jobs/{id}": {"put": {"requestBody": body}}})))
    site = company.site(
        sources={"jobs": {"openapi": str(tmp_path / "jobs.json"), "base_url": api.url}},
        tools={
            "save": {"source": "jobs", "name": "PUT /jobs/{id}", "effect": "write", "untrusted_text": False}
        },
        rules=[
            ALLOW,
            {"name": "kept", "decision": "deny", "tool": "save", "when": {"arg": "id", "eq": "J-9"}},
        ],
        agents={"mover": agent({"id": "J-1", "body_id": "J-9"}, {"id": "J-1", "body_id": "J-2"})},
    )
    site.ask(agent="mover")
    assert bodies(api) == [{"id": "J-2"}]
