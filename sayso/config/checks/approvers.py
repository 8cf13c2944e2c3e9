"""Whatever is asked about must reach someone who can approve it."""

from collections.abc import Iterator
from datetime import timedelta

from sayso.config.checks.common import check_names, is_misshapen, roles_held
from sayso.config.model import DEFAULT_GROUP, USUAL_EXPIRY
from sayso.config.nodes import Node
from sayso.config.problems import Problem, closest, listed, quoted
from sayso.config.values import format_duration, parse_duration


def check_approvers(tenant: Node, operator_rules: Node) -> Iterator[Problem]:
    for name, group in tenant["approvers"].entries.items():
        yield from _check_group(group, tenant)
        yield from _check_backup(name, group, tenant["approvers"])
        yield from _check_timers(group)
    for rule in tenant["rules"].items:
        yield from _check_ask(rule, tenant)
    for rule in operator_rules.items:
        if _tools_covered(rule, tenant):
            yield from _check_ask(rule, tenant)


def _check_group(group: Node, tenant: Node) -> Iterator[Problem]:
    quorum = group["quorum"].value
    quorum = quorum if isinstance(quorum, int) else 1
    if (role := group["role"].text) is None or any(
        map(is_misshapen, (tenant["people"], tenant["slack"]["groups"]))
    ):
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
    names, effects = rule["tool"].texts, rule["effect"].texts
    return {
        name: tool
        for name, tool in tenant["tools"].entries.items()
        if (not names or name in names) and (not effects or tool["effect"].text in effects)
    }
