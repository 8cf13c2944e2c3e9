"""Checks rules, hooks and approver groups, and that no tenant weakens the operator's policy."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import timedelta
from pathlib import Path

from sayso.config.checks.oidc import possible_roles
from sayso.config.checks.stages import check_stages, quorum_of
from sayso.config.model import DEFAULT_GROUP, USUAL_EXPIRY
from sayso.config.nodes import Node, check_function_reference, check_names, is_misshapen, unknown_names
from sayso.config.problems import Problem, closest, listed, quoted
from sayso.config.values import format_duration, parse_duration
from sayso.models import READ_RESULT


def roles_held(tenant: Node) -> Counter[str]:
    """Count how many people can have each role. A Slack user group may have any number of members."""
    held = Counter(role for roles in possible_roles(tenant).values() for role in sorted(roles))
    for roles in tenant["slack"]["groups"].entries.values():
        held.update(dict.fromkeys(roles.texts, sys.maxsize))
    return held


def check_roles(roles: Node, held: Collection[str]) -> Iterator[Problem]:
    """Report a likely misspelling: nobody has any of the roles, and one is nearly a role that is held."""
    if not any(role in held for role in roles.texts):
        for role, node in roles.texts.items():
            if guess := closest(role, held, likeness=0.9):
                yield node.problem(f"nobody has the role {quoted(role)}", f"Did you mean {quoted(guess)}?")


def check_operator_policy(root: Node, folder: Path) -> Iterator[Problem]:
    yield from _check_rules_and_hooks(root, Node(None, 0), root["tenants"].entries.values(), folder)
    for rule in root["rules"].items:
        if rule["decision"].text == "allow":
            what = "a top-level rule may only deny or ask"
            yield rule["decision"].problem(what, "Move it to a tenant or a template.")


def check_tenant_policy(tenant: Node, root: Node, folder: Path) -> Iterator[Problem]:
    yield from _check_approvers(tenant, root["rules"])
    yield from _check_rules_and_hooks(tenant, root, [tenant], folder)


def _check_rules_and_hooks(
    owner: Node, above: Node, tenants: Collection[Node], folder: Path
) -> Iterator[Problem]:
    """Report a name that `owner` or `above` uses twice, and each tool, agent or role that no tenant has."""
    # A misspelt name would leave a deny rule with nothing to match.
    tools, planners = _names(tenants, "tools"), _names(tenants, "agents", "workflows")
    roles = {role for tenant in tenants for role in roles_held(tenant)}
    for kind in ("rule", "hook"):
        fix = f"Define it, or remove the {kind}."
        yield from _check_unique(above[f"{kind}s"].items, owner[f"{kind}s"].items, kind)
        for guard in owner[f"{kind}s"].items:
            yield from unknown_names(guard["tool"], tools, "tool", fix)
    for rule in owner["rules"].items:
        for condition in conditions_in(rule["when"]):
            fix = "Define it, or remove the rule."
            yield from unknown_names(condition["agent"], planners, "agent or workflow", fix)
            yield from check_roles(condition["role"], roles)
    for hook in owner["hooks"].items:
        yield from check_function_reference(hook["python"], folder)


def _check_unique(earlier: list[Node], rules: list[Node], kind: str) -> Iterator[Problem]:
    """Report a name that is used twice. Verdicts are recorded under the name of their rule or hook."""
    lines = {rule["name"].text: rule["name"].line for rule in earlier}
    for node in (rule["name"] for rule in rules):
        if node.text is not None and node.text in lines:
            what = f"the {kind} on line {lines[node.text]} is also named {quoted(node.text)}"
            yield node.problem(what, f"Rename one; {kind}s add up, and never replace each other.")
        lines.setdefault(node.text, node.line)


def _names(tenants: Collection[Node], *keys: str) -> dict[str, Node] | None:
    """Return all the tenants' entries under these keys, or None if some section is not a map."""
    sections = [tenant[key] for tenant in tenants for key in keys]
    if not tenants or any(map(is_misshapen, [*tenants, *sections])):
        return None
    return {name: node for section in sections for name, node in section.entries.items()}


def conditions_in(condition: Node) -> Iterator[Node]:
    if condition.entries:
        yield condition
        for inner in (*condition["all"].items, *condition["any"].items, condition["not"]):
            yield from conditions_in(inner)


def _check_approvers(tenant: Node, operator_rules: Node) -> Iterator[Problem]:
    """Check that every request for approval reaches someone who can approve it."""
    for name, group in tenant["approvers"].entries.items():
        yield from _check_group(group, tenant)
        yield from _check_backup(name, group, tenant["approvers"])
        yield from _check_timers(group)
    from_above = [rule for rule in operator_rules.items if _tools_covered(rule, tenant)]
    for rule in (*tenant["rules"].items, *from_above):
        yield from _check_ask(rule, tenant)
        yield from check_stages(rule["approvers"], tenant)
    for tool in tenant["tools"].entries.values():
        yield from check_stages(tool["approvers"], tenant)


def _check_group(group: Node, tenant: Node) -> Iterator[Problem]:
    role, quorum = group["role"].text, quorum_of(group)
    if role is None or is_misshapen(tenant["people"]) or is_misshapen(tenant["slack"]["groups"]):
        return
    holders = roles_held(tenant)
    if role not in holders:
        guess = closest(role, holders)
        fix = f"Did you mean {quoted(guess)}?" if guess else "Give it to someone under `people`."
        yield group["role"].problem(f"nobody has the role {quoted(role)}, so nobody could approve", fix)
    elif holders[role] < quorum:
        what = f"too few people have the role {quoted(role)} for a quorum of {quorum}"
        yield group["quorum"].problem(what, "Lower it, or give the role to more people.")


def _check_backup(name: str, group: Node, groups: Node) -> Iterator[Problem]:
    yield from check_names(group["backup"], groups, "approver group")
    if group["backup"].text == name:
        yield group["backup"].problem("a group cannot be its own backup", "Name another group.")
    if group["escalate_after"].given and not group["backup"].given:
        fix = "Add `backup`, or remove `escalate_after`."
        yield group["escalate_after"].problem("`escalate_after` needs `backup`", fix)


def _check_timers(group: Node) -> Iterator[Problem]:
    expiry = _duration(group["expire_after"]) if group["expire_after"].given else USUAL_EXPIRY
    for key in ("remind_after", "escalate_after"):
        if expiry and (delay := _duration(group[key])) and delay >= expiry:
            what = f"a request expires after {format_duration(expiry)}, so this would never happen"
            yield group[key].problem(what, "Shorten it, or raise `expire_after`.")


def _duration(node: Node) -> timedelta | None:
    try:
        return parse_duration(node.value)
    except ValueError:
        return None


def _check_ask(rule: Node, tenant: Node) -> Iterator[Problem]:
    if rule["decision"].text != "ask" or is_misshapen(tenant["approvers"]):
        return
    if rule["approvers"].given:
        yield from check_names(rule["approvers"], tenant["approvers"], "approver group")
    elif DEFAULT_GROUP not in tenant["approvers"].entries:
        covered = _tools_covered(rule, tenant)
        if stranded := [name for name, tool in covered.items() if not tool["approvers"].given]:
            yield rule.problem(
                "this rule asks, but there is no approver group to ask",
                f"Name `approvers` here or on {listed(stranded)}, or define the group `{DEFAULT_GROUP}`.",
            )


def _tools_covered(rule: Node, tenant: Node) -> dict[str, Node]:
    return {name: tool for name, tool in tenant["tools"].entries.items() if _covers(rule, name, tool)}


_FIX = "Remove this line, or change the template."


def check_floor(root: Node, inherited: Node, tenant: Node) -> Iterator[Problem]:
    """Report where a tenant's own lines weaken a top-level rule or hook.

    `inherited` is what the tenant's templates say, and `tenant` is the same with its own lines applied.
    """
    for kind in ("rule", "hook"):
        for guard in root[f"{kind}s"].items:
            if kind == "hook" and guard["on"].text != "call":
                continue
            whose = f"the top-level {kind} {quoted(guard['name'].text or '?')}"
            for name, tool in tenant["tools"].entries.items():
                before = inherited["tools"][name]
                if _covers(guard, name, tool):
                    if kind == "hook" or guard["decision"].text == "ask":
                        yield from _check_approval_is_kept(guard, whose, name, inherited, tenant)
                elif before["effect"].given and _covers(guard, name, before):
                    yield tool["effect"].problem(f"this takes {quoted(name)} out of {whose}", _FIX)


def _covers(guard: Node, name: str, tool: Node) -> bool:
    names, effects = guard["tool"].texts, guard["effect"].texts
    if name == READ_RESULT and not (names or tool["source"].given):  # as in `policy.rules.is_covered`
        return False
    return (not names or name in names) and (not effects or tool["effect"].text in effects)


def _check_approval_is_kept(
    guard: Node, whose: str, tool: str, inherited: Node, tenant: Node
) -> Iterator[Problem]:
    meant, chosen = (
        list(guard["approvers"].texts or version["tools"][tool]["approvers"].texts or [DEFAULT_GROUP])
        for version in (inherited, tenant)
    )
    remaining = iter(chosen)
    if all(name in remaining for name in meant):  # further stages only add to it
        for name in meant:
            yield from _check_group_is_kept(whose, name, name, inherited, tenant)
    elif tool not in inherited["tools"].entries:
        yield from _check_group_is_kept(whose, meant[0], chosen[0], inherited, tenant)
    elif any(inherited["approvers"][name].given for name in meant):
        yield tenant["tools"][tool]["approvers"].problem(f"this changes whom {whose} asks", _FIX)


def _check_group_is_kept(
    whose: str, meant: str, chosen: str, inherited: Node, tenant: Node
) -> Iterator[Problem]:
    before, group = inherited["approvers"][meant], tenant["approvers"][chosen]
    if not before.given:
        return
    what = f"this weakens the approval that {whose} asks for"
    if before["role"].given and chosen == meant and group["role"].text != before["role"].text:
        yield group["role"].problem(f"this changes whom {whose} asks", _FIX)
    elif quorum_of(group) < quorum_of(before):
        yield group["quorum"].problem(what, _FIX)
    elif group["allow_requester"].value is True and before["allow_requester"].value is not True:
        yield group["allow_requester"].problem(what, _FIX)
    elif before["allow_delegates"].value is False and group["allow_delegates"].value is not False:
        yield group["allow_delegates"].problem(what, _FIX)
    elif (backup := group["backup"].text) and chosen == meant:
        role, inherited_role = (version["approvers"][backup]["role"] for version in (tenant, inherited))
        if backup != before["backup"].text:
            yield group["backup"].problem(f"this changes whom {whose} asks", _FIX)
        elif inherited_role.given and role.text != inherited_role.text:
            yield role.problem(f"this changes whom {whose} asks", _FIX)
        elif group["escalate_after"].value != before["escalate_after"].value:
            yield group["escalate_after"].problem(f"this changes when {whose} asks the backup", _FIX)
