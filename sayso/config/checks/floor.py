"""A tenant may override what it inherits, but not so as to slip from under the operator's policy."""

from collections.abc import Iterator

from sayso.config.model import DEFAULT_GROUP
from sayso.config.nodes import Node
from sayso.config.problems import Problem, quoted

_FIX = "Remove this line, or change the template."


def check_floor(root: Node, inherited: Node, tenant: Node) -> Iterator[Problem]:
    """`inherited` is what the tenant's templates say, and `tenant` the same under its own lines."""
    for kind in ("rule", "hook"):
        for guard in root[f"{kind}s"].items:
            if kind == "hook" and guard["on"].text != "call":
                continue
            whose = f"the top-level {kind} {quoted(guard['name'].text or '?')}"
            for name, tool in tenant["tools"].entries.items():
                before = inherited["tools"][name]
                if _covers(guard, name, tool):
                    if kind == "hook" or guard["decision"].text == "ask":
                        yield from _check_ask(guard, whose, name, inherited, tenant)
                elif before["effect"].given and _covers(guard, name, before):
                    yield tool["effect"].problem(f"this takes {quoted(name)} out of {whose}", _FIX)


def _covers(guard: Node, name: str, tool: Node) -> bool:
    names, effects = guard["tool"].texts, guard["effect"].texts
    return (not names or name in names) and (not effects or tool["effect"].text in effects)


def _check_ask(guard: Node, whose: str, tool: str, inherited: Node, tenant: Node) -> Iterator[Problem]:
    meant, chosen = (
        guard["approvers"].text or each["tools"][tool]["approvers"].text or DEFAULT_GROUP
        for each in (inherited, tenant)
    )
    before, group = inherited["approvers"][meant], tenant["approvers"][chosen]
    if not before.given:
        return
    what = f"this weakens the approval that {whose} asks for"
    if chosen != meant and tool in inherited["tools"].entries:
        yield tenant["tools"][tool]["approvers"].problem(f"this changes whom {whose} asks", _FIX)
    elif before["role"].given and chosen == meant and group["role"].text != before["role"].text:
        yield group["role"].problem(f"this changes whom {whose} asks", _FIX)
    elif _quorum(group) < _quorum(before):
        yield group["quorum"].problem(what, _FIX)
    elif group["allow_requester"].value is True and before["allow_requester"].value is not True:
        yield group["allow_requester"].problem(what, _FIX)
    elif (backup := group["backup"].text) and chosen == meant:
        role, inherited_role = (each["approvers"][backup]["role"] for each in (tenant, inherited))
        if backup != before["backup"].text:
            yield group["backup"].problem(f"this changes whom {whose} asks", _FIX)
        elif inherited_role.given and role.text != inherited_role.text:
            yield role.problem(f"this changes whom {whose} asks", _FIX)
        elif group["escalate_after"].value != before["escalate_after"].value:
            yield group["escalate_after"].problem(f"this changes when {whose} asks the backup", _FIX)


def _quorum(group: Node) -> int:
    return quorum if isinstance(quorum := group["quorum"].value, int) else 1
