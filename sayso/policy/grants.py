"""What a grant covers. A grant is approvers' leave for further calls like one that they approved.

It answers the asks that the rules raised about that call, as those rules stood, and nothing else.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from sayso.config.model import Config, Tenant
from sayso.config.rules import Rule
from sayso.config.tools import Tool
from sayso.config.values import milliseconds
from sayso.jsondata import Json, JsonObject, as_decimal, canonical
from sayso.models import Run
from sayso.paths import EVERY, MISSING, split_path
from sayso.policy.rules import Request, each_rule, rule_on

GRANTABLE_CAUSES = ("rule", "default")
_Steps = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Grant:
    tenant: str
    id: str
    approval_id: str
    run_id: str
    call_id: str
    """The approved call. Its arguments stay in its run's content, so that erasing those ends the grant."""
    person: str
    planner_kind: str
    planner: str
    tool: str
    rule: str | None
    asks: list[str]
    """The fingerprint of each ask that it answers."""
    granters: dict[str, list[str]]
    """By group, the members who agreed to it."""
    settings: str
    """The fingerprint of those groups and of the tool."""
    may_vary: list[str]
    may_lower: list[str]
    times: int
    created_at: int
    expires_at: int
    used: int = 0
    revoked_at: int | None = None
    revoked_by: str | None = None

    @property
    def people(self) -> list[str]:
        return list(dict.fromkeys(person for members in self.granters.values() for person in members))


def gives_grants(tenant: Tenant) -> bool:
    return any(group.max_grant for group in tenant.approvers.values())


def longest_grant(tenant: Tenant, groups: Iterable[str]) -> int:
    """Return the milliseconds that all of these groups permit, which is 0 if one of them gives no grants."""
    limits = (tenant.approvers[name].max_grant if name in tenant.approvers else None for name in groups)
    return min((milliseconds(limit) if limit else 0 for limit in limits), default=0)


def asks_about(config: Config, run: Run, request: Request) -> set[str] | None:
    """Return the fingerprint of every ask that the rules raise, even of several for one group.

    Return None if a rule with a running total asks. A total limits all calls together, so no grant lifts it.
    """
    asking: list[Rule | None] = []
    for planner in (*(run.mandate["planners"] if run.mandate else ()), run.planner):
        theirs = replace(request, planner=planner)
        if rule_on(config, run.tenant, theirs).decision == "ask":
            truths = each_rule(config, run.tenant, theirs)
            rules = [rule for rule, truth in truths if rule.decision == "ask" and truth is not False]
            asking += rules or [None]
    if any(rule and rule.totals for rule in asking):
        return None
    return {_ask_fingerprint(rule, config.tenants[run.tenant].tools[request.tool]) for rule in asking}


def fingerprint_of_settings(tenant: Tenant, tool: str, groups: Iterable[str]) -> str:
    """Fingerprint what the tool is, and whose votes it takes."""
    settings = tenant.tools[tool].model_dump(mode="json", include={"source", "name", "effect", "precheck"})
    voting = {"role", "quorum", "allow_requester"}
    return _fingerprint(
        settings, {name: tenant.approvers[name].model_dump(include=voting) for name in groups}
    )


def fits_configuration(config: Config, grant: Grant) -> bool:
    """Whether its rules, groups and tool are as they were, and `max_grant` still permits its length."""
    tenant = config.tenants[grant.tenant]
    if grant.tool not in tenant.tools:
        return False
    if longest_grant(tenant, grant.granters) < grant.expires_at - grant.created_at:
        return False
    tool = tenant.tools[grant.tool]
    rules = [rule for rule in (*config.rules, *tenant.rules) if rule.covers(grant.tool, tool.effect)]
    if not set(grant.asks) <= {_ask_fingerprint(rule, tool) for rule in (*rules, None)}:
        return False
    return grant.settings == fingerprint_of_settings(tenant, grant.tool, grant.granters)


def leeway(grant: Grant, tool: Tool) -> tuple[list[str], list[str]]:
    """Return the paths that may vary, and those that may be lower: both when it was given, and today."""
    may_vary = [path for path in grant.may_vary if path in tool.may_vary]
    return may_vary, [path for path in grant.may_lower if path in tool.may_lower]


def is_alike(
    approved: JsonObject, proposed: JsonObject, may_vary: Collection[str], may_lower: Collection[str]
) -> bool:
    """Whether the arguments are equal, except where they may vary or be lower."""
    return _is_alike(approved, proposed, list(map(split_path, may_vary)), list(map(split_path, may_lower)))


def _is_alike(was: Json, now: Json, may_vary: Sequence[_Steps], may_lower: Sequence[_Steps]) -> bool:
    """Compare two values. The paths hold the steps that are left, so an empty one names these values."""
    if () in may_vary:
        return True
    if (old := as_decimal(was)) is not None and (new := as_decimal(now)) is not None:
        return new == old or (() in may_lower and 0 <= new < old)
    if isinstance(was, list) and isinstance(now, list):
        if len(was) != len(now):
            return False
        was, now = ({str(index): item for index, item in enumerate(items)} for items in (was, now))
    elif not (isinstance(was, dict) and isinstance(now, dict)):
        return type(was) is type(now) and was == now
    return all(
        _is_alike(was.get(key, MISSING), now.get(key, MISSING), _under(key, may_vary), _under(key, may_lower))
        for key in was.keys() | now.keys()
    )


def _under(key: str, paths: Sequence[_Steps]) -> list[_Steps]:
    return [steps[1:] for steps in paths if steps and steps[0] in (key, EVERY)]


def _ask_fingerprint(rule: Rule | None, tool: Tool) -> str:
    """Fingerprint a rule's ask, or with None the default's, together with whom it asks."""
    written = rule.model_dump(mode="json", exclude_defaults=True) if rule else None
    return _fingerprint(written, (rule.approvers if rule else None) or tool.approvers)


def _fingerprint(*parts: Json) -> str:
    return hashlib.sha256(canonical(parts).encode()).hexdigest()
