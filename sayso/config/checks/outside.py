"""Checks outside agents, and the tools that run in their own processes."""

from collections.abc import Iterator

from sayso.config.builtins import BUILT_INS
from sayso.config.nodes import Node, check_one_of
from sayso.config.problems import Problem, quoted
from sayso.models import WAIT_TOOL

_FOR_OWN_AGENTS = ("model", "script", "instructions", "declare_effects", "answer", "handoffs", "fallback")
_FOR_OUTSIDE_AGENTS = ("hold", "period")
# Sayso neither sends such a tool's calls nor sees its results, so these would only seem to protect it.
_FOR_SENT_TOOLS = ("key", "idempotent", "lookup", "trusted", "facts", "select", "fixed")


def check_outside(tenant: Node) -> Iterator[Problem]:
    agents, workflows = tenant["agents"].entries.values(), tenant["workflows"].entries.values()
    for agent in agents:
        yield from _check_outside_agent(agent, tenant) if _is_external(agent) else _check_own_agent(agent)
    for planner in (*workflows, *(agent for agent in agents if not _is_external(agent))):
        yield from _refuse_client_tools(planner["tools"], tenant, "only an outside agent can call it")
    automations = (*tenant["schedules"].entries.values(), *tenant["triggers"].entries.values())
    for naming, key in ((agents, "handoffs"), (workflows, "agents"), (automations, "agent")):
        for entry in naming:
            yield from _refuse_outside_agents(entry[key], tenant)
    for name, tool in tenant["tools"].entries.items():
        shown = (shown["lookup"] for shown in tool["show"].entries.values())
        for read in (tool["lookup"], tool["precheck"], *shown):
            named = read["tool"] if read.entries else read
            yield from _refuse_client_tools(named, tenant, "Sayso cannot read it by itself")
        for key in _FOR_SENT_TOOLS if _runs_in_client(name, tenant) else ():
            if tool[key].value:
                yield tool[key].problem("this is for tools that Sayso runs itself", f"Remove `{key}`.")


def _check_own_agent(agent: Node) -> Iterator[Problem]:
    yield from check_one_of(agent, "model", "script")
    if (cost := agent["budget"].entries.get("max_cost")) is not None and cost.value is None:
        yield cost.problem("only an outside agent can do without a cost limit", "Write it in USD.")
    for key in _FOR_OUTSIDE_AGENTS:
        if agent[key].given:
            fix = f"Add `external: true`, or remove `{key}`."
            yield agent[key].problem("only an outside agent takes this key", fix)


def _check_outside_agent(agent: Node, tenant: Node) -> Iterator[Problem]:
    for node in (*(agent[key] for key in _FOR_OWN_AGENTS), agent["budget"]["max_cost"]):
        if node.value:
            yield node.problem("Sayso does not run an outside agent's model", "Remove this key.")
    for name, node in agent["tools"].texts.items():
        if name in BUILT_INS and (tool := tenant["tools"][name]).given and not tool["source"].given:
            yield node.problem("an outside agent cannot use a built-in tool", "Remove it.")
        if name == WAIT_TOOL:
            yield node.problem("/mcp has a tool of this name, to wait for a call", "Rename your tool.")


def _refuse_client_tools(names: Node, tenant: Node, why: str) -> Iterator[Problem]:
    for name, node in names.texts.items():
        if _runs_in_client(name, tenant):
            yield node.problem(f"{quoted(name)} runs in a client, so {why}", "Name another tool.")


def _refuse_outside_agents(names: Node, tenant: Node) -> Iterator[Problem]:
    for name, node in names.texts.items():
        if _is_external(tenant["agents"][name]):
            what = f"{quoted(name)} is an outside agent, and Sayso cannot give it work"
            yield node.problem(what, "Name an agent that has a `model`.")


def _is_external(agent: Node) -> bool:
    return agent["external"].value is True


def _runs_in_client(tool: str, tenant: Node) -> bool:
    return tenant["sources"][tenant["tools"][tool]["source"].text or ""]["client"].value is True
