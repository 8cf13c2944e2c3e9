"""Checks that involve more than one value of the configuration.

They read nodes, not validated models, so that a value of the wrong type hides no problem elsewhere.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from sayso.config.builtins import as_if_listed, check_names_are_free
from sayso.config.checks.automations import check_automations
from sayso.config.checks.models import check_models
from sayso.config.checks.oidc import check_provider, check_tenant_sign_on
from sayso.config.checks.outside import check_outside
from sayso.config.checks.policy import check_operator_policy, check_roles, check_tenant_policy, roles_held
from sayso.config.checks.spellings import check_spellings, check_twins
from sayso.config.checks.tools import check_sources, check_tools
from sayso.config.nodes import (
    Node,
    check_function_reference,
    check_names,
    check_one_of,
    check_pattern,
    check_url,
)
from sayso.config.planners import ANY_PERSON
from sayso.config.problems import Problem, quoted, suggest


def check_whole(root: Node, folder: Path) -> Iterator[Problem]:
    """Run every check on a configuration that has its templates applied."""
    for name, tenant in root["tenants"].entries.items():
        yield from affecting(name, check_names_are_free(tenant))
    if tenants := {name: as_if_listed(tenant) for name, tenant in root["tenants"].entries.items()}:
        root = root.with_entry("tenants", tenants)
    yield from check_models(root["models"])
    for section in ("tenants", "models"):
        yield from check_twins(root[section].entries.items())
    yield from check_slack(root)
    yield from check_provider(root["oidc"])
    yield from check_operator_policy(root, folder)
    for name, tenant in root["tenants"].entries.items():
        yield from affecting(name, check_spellings(tenant, root))
        yield from affecting(name, check_sources(tenant))
        yield from affecting(name, check_tools(tenant))
        yield from affecting(name, check_planners(tenant, root["models"], folder))
        yield from affecting(name, check_outside(tenant))
        yield from affecting(name, check_tenant_sign_on(tenant, root))
        yield from affecting(name, check_memory(tenant))
        yield from affecting(name, check_automations(tenant, root["limits"]))
        yield from affecting(name, check_tenant_policy(tenant, root, folder))


def affecting(tenant_id: str, problems: Iterable[Problem]) -> Iterator[Problem]:
    """Name the tenant in each problem that lies on a shared line, which may be right for other tenants."""
    for problem in problems:
        yield problem if problem.key[:2] == ("tenants", tenant_id) else replace(problem, tenants=(tenant_id,))


def check_planners(tenant: Node, models: Node, folder: Path) -> Iterator[Problem]:
    workflows, agents = tenant["workflows"].entries.values(), tenant["agents"].entries.values()
    yield from check_names(tenant["intent_model"], models, "model")
    for planner in (*workflows, *agents):
        yield from check_names(planner["tools"], tenant["tools"], "tool")
        yield from check_names(planner["model"], models, "model")
    for matcher in (*workflows, *(agent["fallback"] for agent in agents)):
        for pattern, node in matcher["match"].texts.items():
            yield from check_pattern(node, pattern)
    for workflow in workflows:
        yield from check_function_reference(workflow["python"], folder)
        yield from check_names(workflow["agents"], tenant["agents"], "agent")
        spender = "a model" if workflow["model"].given else "agents" if workflow["agents"].items else None
        if spender and not workflow["budget"]["max_cost"].given:
            what = f"a workflow that names {spender} needs a cost limit"
            yield workflow["budget"]["max_cost"].problem(what, "Add it, in USD.")
    for agent in agents:
        # A script's tools are not checked: proposing one that does not exist is a thing to test.
        for step in agent["script"].items:
            yield from check_one_of(step, "calls", "answer")
        yield from _check_handoffs(agent["handoffs"], tenant)
        fallback = agent["fallback"] if agent["fallback"].text else agent["fallback"]["workflow"]
        yield from check_names(fallback, tenant["workflows"], "workflow")
        yield from _check_schema(agent["answer"]["schema"])


def _check_handoffs(handoffs: Node, tenant: Node) -> Iterator[Problem]:
    agents, people = tenant["agents"].entries, {*tenant["people"].entries, ANY_PERSON}
    for name, node in handoffs.texts.items():
        if name in agents and name in people:
            yield node.problem(f"{quoted(name)} names both an agent and a person", "Rename the agent.")
        elif name not in agents and name not in people:
            fix = suggest(name, [*agents, *sorted(people)])
            yield node.problem(f"there is no agent or person named {quoted(name)}", fix)


def _check_schema(schema: Node) -> Iterator[Problem]:
    if isinstance(schema.value, dict):
        from sayso.json_validation import fault_in_schema  # jsonschema is slow to import

        if fault := fault_in_schema(schema.plain()):
            yield schema.problem(f"this is not a usable JSON Schema: {fault}", "Correct it.")


_GROUP_ID = re.compile(r"S[A-Z0-9]+")
_HOST = re.compile(r"[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*")


def check_slack(root: Node) -> Iterator[Problem]:
    """Check that every Slack message leads to one tenant, and its author to one person."""
    yield from check_url(root["slack"]["api_url"])
    yield from check_one_of(root["slack"], "signing_secret", "app_token")
    workspaces: dict[str, dict[str, Node]] = defaultdict(dict)
    for name, tenant in root["tenants"].entries.items():
        slack = tenant["slack"]
        yield from _check_people(tenant["people"])
        yield from _check_groups_and_hosts(slack)
        if slack.given and not root["slack"].given:
            fix = "Add a top-level `slack`, with bot_token, and signing_secret or app_token."
            yield slack.problem("Slack is used here, but has no credentials", fix)
        if team := slack["team_id"].text:
            workspaces[team][name] = slack
    for team, tenants in workspaces.items():
        if len(tenants) > 1:
            yield from _check_shared_workspace(team, tenants)


def _check_people(people: Node) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, person in people.entries.items():
        if (user := person["slack"].text) and (owner := owners.setdefault(user, name)) != name:
            what = f"the Slack user {quoted(user)} is already {quoted(owner)}"
            yield person["slack"].problem(what, "Keep one person for it, with all of their roles.")


def _check_groups_and_hosts(slack: Node) -> Iterator[Problem]:
    for group, roles in slack["groups"].entries.items():
        if not _GROUP_ID.fullmatch(group):
            what = f"{quoted(group)} is not the id of a Slack user group"
            yield roles.problem(what, "Write its id, like S0614TZR7, and not its name.")
        elif roles.value == []:
            yield roles.problem("this group gives no role", "Name one, or remove the group.")
    for host, node in slack["link_hosts"].texts.items():
        if not _HOST.fullmatch(host):
            what = f"{quoted(host)} is not a host's name"
            yield node.problem(what, "Write it like erp.example.com, with no scheme, port, path or *.")


def _check_shared_workspace(team: str, tenants: dict[str, Node]) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, slack in tenants.items():
        if not slack["channels"].given or slack["channels"].value == []:
            what = f"the workspace {quoted(team)} is shared, and with no channels a tenant claims all of it"
            problem = slack["channels"].problem(what, "List each tenant's own channels.")
            yield replace(problem, tenants=(name,))
        for channel, node in slack["channels"].texts.items():
            if (owner := owners.setdefault(channel, name)) != name:
                what = f"the channel {quoted(channel)} already belongs to {quoted(owner)}"
                yield replace(node.problem(what, "Give each channel to one tenant."), tenants=(name,))


def check_memory(tenant: Node) -> Iterator[Problem]:
    memory = tenant["memory"]
    if memory.entries and (not memory["sources"].given or memory["sources"].value == {}):
        fix = "Name each system that facts come from, like `sources: {erp: authoritative}`."
        yield memory.problem("memory has no sources, so every fact would be refused", fix)
    yield from check_roles(memory["stewards"]["role"], roles_held(tenant))
    if memory["stewards"]["channel"].given and not tenant["slack"].given:
        what = "reviews go to a channel, but this tenant has no Slack"
        yield memory["stewards"]["channel"].problem(what, "Add `slack` to the tenant, or remove `channel`.")
    for attribute, node in memory["many_valued"].texts.items():
        if not any(map(str.isalnum, attribute)):
            yield node.problem("this is not an attribute's name", "Write it like spare_part.")
