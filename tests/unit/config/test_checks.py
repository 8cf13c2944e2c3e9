import pytest

from tests.unit.config.samples import SITE, edited

PRICE = ", price: {input: 3, output: 15}"
INSTRUCTIONS = "instructions: Responda em português 🔧"

# What to replace, with what, the line to blame, and what its message says.
MISTAKES = [
    ("version: 1", "version: 2", 1, "version: a number is not allowed here. Use one of: 1."),
    ("version: 1", "version: '1'", 1, "Remove the quotes."),
    ("version: 1\n", "", 1, "version: this key is required. Add `version: 1`."),
    ("channels: [C01]", "groups: {supervisors: [maintenance]}", 9, "is not the id of a Slack user group"),
    ("channels: [C01]", "groups: {S01: []}", 9, "this group gives no role"),
    ("channels: [C01]", "link_hosts: ['https://erp.example']", 9, "is not a host's name"),
    ("timeout:", "timeuot:", 16, "read_order.timeuot: unknown key. Did you mean 'timeout'?"),
    ("max_steps: 12", "max_step: 12", 29, "budget.max_step: unknown key. Did you mean 'max_steps'?"),
    ("when: {arg: amount, gt: 50000}", "when: {not: {rolle: a}}", 31, "Did you mean 'role'?"),
    ("effect: read", "effect: raed", 16, "'raed' is not allowed here. Did you mean 'read'?"),
    ("effect: delete", "effect: delet", 6, "rules[0].effect: 'delet' is not allowed here. Did you mean"),
    ("effect: read, ", "", 16, "Add it, as one of: read, write, send, purchase, delete."),
    ("timeout: 10s", "timeout: 10", 16, "a duration is a number with a unit. Write it like 500ms"),
    ("timeout: 10s", "timeout: ", 16, "timeout: this has no value"),
    ("tools: [read_order]", "tools: read_order", 22, "expected a list, but found text"),
    ("buyer:", "joa\u0303o:", 12, "looks like the name on line 11"),
    ("roles: [purchasing]", "roles: [purchasing, a\u00e7o, ac\u0327o]", 12, "looks like the name on line 12"),
    ("joão:", "joão silva:", 11, "'joão silva' is not a valid name"),
    ("max_steps: 12, ", "", 29, "max_steps: this key is required"),
    ("deadline: 2m, ", "", 29, "deadline: this key is required"),
    (", max_cost: 0.50", "", 29, "max_cost: this key is required"),
    ("max_steps: 12", "max_steps: 0", 29, "Make it more than 0."),
    ("max_steps: 12", "max_steps: true", 29, "expected a whole number, but found true"),
    ("deadline: 2m", "deadline: 0s", 29, "Make it more than zero"),
    ("max_cost: 0.50", "max_cost: 0", 29, "Make it more than 0."),
    ("max_cost: 0.50", "max_cost: NaN", 29, "finite"),
    (
        "        budget: {max_steps: 12, deadline: 2m, max_cost: 0.50}\n",
        "",
        25,
        "with max_steps, deadline, max_",
    ),
    ("tools: [read_order]", "model: main", 23, "a workflow that names a model needs a cost limit"),
    ("tools: [read_order]", "agents: [helper]", 23, "a workflow that names agents needs a cost limit"),
    ("30s}", "30s, max_cost: 1}\n        agents: [helpr]", 24, "there is no agent named 'helpr'. Did you"),
    (INSTRUCTIONS, "handoffs: [buyr]", 27, "there is no agent or person named 'buyr'. Did you mean 'buyer'?"),
    (INSTRUCTIONS, "fallback: statu", 27, "there is no workflow named 'statu'. Did you mean 'status'?"),
    (INSTRUCTIONS, "fallback: {workflow: helper}", 27, "there is no workflow named 'helper'"),
    (INSTRUCTIONS, "fallback: {workflow: status, match: '('}", 27, "this pattern does not compile"),
    (INSTRUCTIONS, "answer: {schema: {type: objet}}", 27, "not a usable JSON Schema"),
    (INSTRUCTIONS, "answer: {schema: {items: {$ref: '#/nowhere'}}}", 27, "refers to nothing within it"),
    (INSTRUCTIONS, "answer: {schema: {pattern: '('}}", 27, "a pattern does not compile"),
    ("source: erp", "source: epr2", 16, "there is no source named 'epr2'. Use one of: erp."),
    ("tools: [read_order]", "tools: [read_ordr]", 22, "tools[0]: there is no tool named 'read_ordr'. Did"),
    ("model: main", "model: Main", 26, "there is no model named 'Main'. Did you mean 'main'?"),
    ("timeout: 10s", "approvers: boss", 16, "there is no approver group named 'boss'"),
    ("roles: [maintenance], t", "roles: [maintenence], t", 16, "Did you mean 'maintenance'?"),
    ("{python: erp.py}", "{}", 14, "none of `python`, `mcp` and `openapi`"),
    ("{python: erp.py}", "{python: erp.py, mcp: {command: [x]}}", 14, "both `python` and `mcp`"),
    ("{python: erp.py}", "{mcp: {command: [x]}, settings: {a: 1}}", 14, "only Python tools receive"),
    ("{python: erp.py}", "{mcp: {command: []}}", 14, "command: this is empty"),
    ("{python: erp.py}", "{mcp: {command: [1]}}", 14, "command[0]: expected text"),
    ("{python: erp.py}", "{openapi: erp.json}", 14, "base_url: this key is required with `openapi`"),
    ("{python: erp.py}", "{openapi: erp.json, base_url: erp.example}", 14, "not an HTTP URL"),
    ("{python: erp.py}", "{openapi: 'http://a/b', base_url: 'http://a'}", 14, "a file, not a URL"),
    ("{python: erp.py}", "{openapi: a, base_url: 'http://a', headers: {a b: c}}", 14, "not a header's name"),
    ("{python: erp.py}", "{openapi: a, base_url: 'http://a', headers: {Host: c}}", 14, "Sayso sets"),
    ("{python: erp.py}", "{python: erp.py, headers: {a: b}}", 14, "only an `openapi` source"),
    ("{python: erp.py}", "{mcp: {}}", 14, "neither `command` nor `url`"),
    ("{python: erp.py}", "{mcp: {url: erp.example}}", 14, "not an HTTP URL"),
    ("{python: erp.py}", "{mcp: {command: [x], token: t}}", 14, "only a server with a `url`"),
    ("{python: erp.py}", "{mcp: {url: 'http://a', token: t, headers: {Authorization: u}}}", 14, "has both"),
    ("{python: erp.py}", "{python: erp.py, sandbox: {}}", 14, "only a stdio MCP server"),
    ("{python: erp.py}", "{mcp: {command: [x]}, sandbox: {raed: [a]}}", 14, "Did you mean 'read'"),
    ("timeout: 10s", "accept_trusted: [part]", 16, "a purchase or a delete"),
    ("timeout: 10s", "trusted: {id: text}", 16, "not a kind of target"),
    ("timeout: 10s", "trusted: {body: {kind: link, author: by}}", 16, "no `known` list"),
    ("model: main", "script: []", 25, "neither `model` nor `script`"),
    ("model: main", "script: [{answer: a, calls: [{tool: b}]}]", 26, "both `calls` and `answer`"),
    ("flows.py:status", "flow.py:status", 20, "there is no file 'flow.py'. Did you mean 'flows.py'?"),
    ("flows.py:status", "flows.py", 20, "does not name a function"),
    ("flows.py:status", "my/flows:status", 20, "neither a .py file nor a module's name"),
    (r"\d+)'", r"\d+'", 21, "this pattern does not compile: missing )"),
    (r"'order (?P<order_id>\d+)'", r'"\border"', 21, "Put the pattern in single quotes."),
    ("from: person", "from: persn", 17, "Did you mean 'person'?"),
    ("decision: deny, effect", "decision: allow, effect", 6, "a top-level rule may only deny or ask"),
    ("effect: delete", "tool: order_prt", 6, "Did you mean 'order_part'?"),
    ("deny, effect: delete", "ask, approvers: boss", 6, "named 'boss' (for tenant são-paulo)"),
    ("tool: order_part", "tool: order_prt", 31, "Did you mean 'order_part'?"),
    ("{arg: amount, gt: 50000}", "{any: [{not: {agent: helpr}}]}", 31, "Did you mean 'helper'?"),
    ("name: purchases", "name: too-large", 32, "the rule on line 31 is also named 'too-large'"),
    ("name: purchases", "name: no-deletes", 32, "the rule on line 6 is also named"),
    ("decision: ask", "decision: allow, approvers: default", 32, "takes `approvers`"),
    ("default:", "buyers:", 32, "there is no approver group to ask. Name `approvers` here or on order_part"),
    ("role: purchasing", "role: purchase", 34, "nobody could approve. Did you mean 'purchasing'?"),
    ("slack: U02", "slack: U01", 12, "the Slack user 'U01' is already 'joão'"),
    ("slack: {bot", "# {bot", 9, "Add a top-level `slack`"),
    ("http://127.0.0.1:8080", "127.0.0.1:8080", 3, "base_url: this is not an HTTP URL"),
    (":8080", ":port", 3, "not an HTTP URL"),
    ("slack: {bot", "slack: {api_url: slack.com, bot", 4, "api_url: this is not an HTTP URL"),
    ("openai-chat:local", "groq:llama", 3, "use openai-chat:MODEL with a `base_url`"),
    ("openai-chat:local", "vertex:gemini-3", 3, "Did you mean 'google-cloud'?"),
    (PRICE, f"{PRICE}, region: us-east-1", 3, "the provider 'openai-chat' takes no region"),
    (PRICE, f"{PRICE}, fallback: main", 3, "there is no other model named 'main'"),
    (PRICE, f"{PRICE}, headers: {{X Team: a}}", 3, "'X Team' is not a header's name"),
    ("openai-chat:local", "gpt-4o", 3, "provider:model"),
    (PRICE, "", 3, "price: the price of 'openai-chat:local' is not known"),
]


@pytest.mark.parametrize(("old", "new", "line", "message"), MISTAKES)
def test_one_mistake_gives_one_located_problem(refusal, old, new, line, message):
    (problem,) = refusal(edited((old, new)))
    assert problem.startswith(f"{line}: ")
    assert message in problem


@pytest.mark.parametrize(
    "changes",
    [
        [(PRICE, ""), ("openai-chat:local", "openai:gpt-4o")],
        [("roles: [maintenance], t", "roles: [auditor], t")],
        [("roles: [purchasing]", "roles: []"), ("channels: [C01]", "groups: {S01: purchasing}")],
        [("model: main", "script: [{calls: [{tool: export_secrets}]}, {answer: ''}]")],
        [("{from: person}", "{from: monday, to: friday}")],
        [("flows.py:status", "company.flows:status")],
        [("default:", "buyers:"), ("effect: purchase, f", "effect: purchase, approvers: buyers, f")],
        [("deny, effect: delete", "ask, effect: delete, approvers: only-where-deletes-exist")],
    ],
)
def test_what_only_looks_like_a_mistake_loads(load, changes):
    assert "são-paulo" in load(edited(*changes)).tenants


def test_every_problem_is_listed_at_once_in_file_order(refusal):
    problems = refusal(
        edited(
            ("effect: read", "effect: 3"),
            ("timeout: 10s", "timeout: 10s, timeout: 9s"),
            ("source: erp, effect: purchase", "source: crm, effect: purchase"),
            ("[read_order, order_part]", "[read_order, nothing]"),
            ("max_steps: 12", "max_steps: .inf"),
            ("version: 1", "version: 1\nlimits: {json_depth: 0}"),
        )
    )
    assert [int(problem.split(":")[0]) for problem in problems] == [2, 17, 17, 18, 29, 30]


def test_a_group_too_small_for_its_quorum_is_refused(refusal):
    (too_few,) = refusal(edited(("quorum: 1", "quorum: 2")))
    assert "too few people have the role 'purchasing' for a quorum of 2" in too_few


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("backup: board", "there is no approver group named 'board'"),
        ("backup: default", "cannot be its own backup"),
        ("escalate_after: 1h", "`escalate_after` needs `backup`"),
        ("remind_after: 1d", "expires after 1d, so this would never happen"),
    ],
)
def test_a_timer_or_backup_that_could_not_work_is_refused(refusal, keys, words):
    (problem,) = refusal(edited(("quorum: 1", keys)))
    assert words in problem


@pytest.mark.parametrize("limit", ["secret: true", "roles: [purchasing]"])
def test_a_precheck_that_would_show_a_restricted_read_on_a_card_is_refused(load, refusal, limit):
    precheck = ("effect: purchase, f", "effect: purchase, precheck: read_order, f")
    load(edited(precheck, ("roles: [maintenance], t", "t")))
    (problem,) = refusal(edited(precheck, ("roles: [maintenance], t", f"{limit}, t")))
    assert "everyone who sees the card" in problem


@pytest.mark.parametrize(
    ("card", "words"),
    [
        ("show: {id: {lookup: {tool: read_order}}}", "everyone who sees the card"),
        ("show: {id: {lookup: {tool: order_part}}}", "it must be a read"),
        ("show: {id: {lookup: {tool: read_order, args: {id: other}}}}", "the id that is being named"),
        ("show: {id: {lookup: {tool: read_order, args: [id, items.*.id]}}}", "runs over a list"),
        ("show: {ids.*: {lookup: {tool: read_order}}}", "needs `args`"),
        ("show: {cost: {cents: true}}", "`cents` needs `money`"),
        ("total: {sum: cost, money: euro}", "three capital letters"),
        ("total: {sum: a.*.cost, times: b.*.count}", "different lists"),
    ],
)
def test_a_card_that_would_leak_or_mislead_is_refused(refusal, card, words):
    problems = refusal(edited(("effect: purchase, f", f"effect: purchase, {card}, f")))
    assert any(words in problem for problem in problems)


def test_tenants_in_one_workspace_need_their_own_channels(load, refusal):
    assert len(load(SITE + "  rio: {slack: {team_id: T01, channels: [C02]}}").tenants) == 2
    assert len(load(SITE + "  rio: {slack: {team_id: T02}}").tenants) == 2
    (overlap,) = refusal(SITE + "  rio: {slack: {team_id: T01, channels: [C02, C01]}}")
    assert "rio.slack.channels[1]: the channel 'C01' already belongs to 'são-paulo'" in overlap
    (everywhere,) = refusal(SITE + "  rio: {slack: {team_id: T01}}")
    assert "List each tenant's own channels." in everywhere


@pytest.mark.parametrize("paths", ["[]", "['orders[*].id']", "[orders..id]", "{orders: id}"])
def test_a_select_that_lists_no_usable_path_is_refused(refusal, paths):
    (problem,) = refusal(edited(("timeout: 10s", f"select: {paths}")))
    assert "read_order.select" in problem


def test_read_result_breaks_no_file_that_was_written_before_it(load):
    own_tool = ("      order_part: {", "      read_result: {source: erp, effect: read}\n      order_part: {")
    (tenant,) = load(edited(own_tool)).tenants.values()
    assert tenant.tools["read_result"].source == "erp"

    # No group could be asked about the built-in.
    asks_about_reads = edited(
        ("decision: ask, effect: purchase", "decision: ask, effect: read"),
        ("timeout: 10s", "approvers: buyers"),
        ("default: {role", "buyers: {role"),
    )
    (tenant,) = load(asks_about_reads).tenants.values()
    assert tenant.tools["read_result"].is_built_in
