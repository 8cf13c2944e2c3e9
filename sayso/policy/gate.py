"""The gate: a pure function from a policy context and a proposed call to a verdict.

It has two halves, so that the slow one runs before the run is locked. `admit` checks the call by
itself. `judge` weighs it against what is already known, and then against the rules. Hooks run
between the two, and running totals are read under a lock: both reach `judge` as plain values.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sayso.config.model import Config, Tenant
from sayso.errors import BadInput
from sayso.jsondata import JsonObject, readable
from sayso.keys import Keyring
from sayso.models import (
    EXTERNAL,
    READ_RESULT,
    Actor,
    Call,
    CallStatus,
    Contract,
    HookResult,
    Link,
    Run,
    StopReason,
)
from sayso.paths import MISSING, values_at
from sayso.policy.arguments import (
    UnfitArguments,
    finalize,
    is_sent_defaults,
    names_other_tenant,
    only_declared,
    read_arguments,
    with_defaults,
)
from sayso.policy.reasons import joined
from sayso.policy.rules import Request, Ruling, addressed, rule_on, strictest, tighten
from sayso.policy.totals import Totals
from sayso.policy.uploads import with_handles
from sayso.provenance.tracing import Doubt, Trace

NOT_ALLOWED = "Policy does not allow this call."
_STATUS_FOR = {"allow": CallStatus.QUEUED, "ask": CallStatus.PENDING, "deny": CallStatus.DENIED}
_UNTRACED = Trace()


@dataclass(frozen=True)
class PolicyContext:
    config: Config
    keys: Keyring
    run: Run
    asker: Actor
    contracts: Mapping[str, Contract]
    """A tool that is withheld has none."""
    hook_results: Sequence[HookResult] = ()
    """The hooks' results on the question, and on the earlier ones that the planner sees."""
    files: Mapping[str, str] | None = None
    """The handles of the run's files, by id. With None, only the tool worker checks a call's files."""
    request_key: str | None = None
    """An outside agent's idempotency key. Under another key, the same arguments are another write."""

    @property
    def tenant(self) -> Tenant:
        return self.config.tenants[self.run.tenant]


@dataclass(frozen=True)
class Candidate:
    """A well-formed call that this run is permitted to propose."""

    tool: str
    arguments: JsonObject
    """The arguments that policy judges, with every default filled in."""
    sent: JsonObject = field(kw_only=True)
    """The arguments that approvers will see and the tool will receive."""
    chosen: JsonObject = field(kw_only=True)
    """The arguments without the defaults that the planner left out."""
    proposal_key: str
    digest: str
    write_key: str | None
    hook_results: Sequence[HookResult] = ()
    trace: Trace = _UNTRACED


@dataclass(frozen=True)
class Precedents:
    """What the ledger already knows that bears on one candidate."""

    holder: Call | None = None
    """The call that has the candidate's write key."""
    refused: Collection[str] = ()
    """The proposals that approvers refused in this run, or in one linked to it."""
    doubt: Doubt | None = None
    """Why the candidate may repeat an earlier write, so that a person has to decide."""
    possibly_done: bool = False
    """An earlier call with its key failed, but may have taken effect."""
    needs_person: bool = True
    """False when the tool's lookup can settle the doubt, so that it matters only if the rules ask."""
    totals: Totals = field(default_factory=dict)
    """The running totals that the candidate's rules read, without the candidate."""


@dataclass(frozen=True)
class Verdict:
    status: CallStatus
    """The state in which the call begins."""
    message: str = ""
    """What the planner is told if the call begins closed."""
    stop: StopReason | None = None
    ruling: Ruling | None = None
    leader: Call | None = None
    faults: Mapping[str, str] = field(default_factory=dict)
    """What is wrong with each value that does not fit the schema, by its path."""
    grant_id: str | None = None
    """The grant that answers the rules' ask."""

    @property
    def is_allowed_by_rules(self) -> bool:
        """Whether nothing stands in the call's way, except perhaps provenance."""
        return self.ruling is not None and (
            self.ruling.decision == "allow" or self.ruling.doubt == "provenance"
        )


def permitted_tools(tenant: Tenant, run: Run, asker: Actor) -> list[str]:
    planners = tenant.workflows if run.planner_kind == "workflow" else tenant.agents
    listed = planners[run.planner].tools if run.planner in planners else ()
    if run.is_external:
        is_known = tenant.outside_agent(run.planner) is not None
        listed = tuple(tool for tool in listed if is_known and not tenant.tools[tool].is_built_in)
    if run.mandate:
        listed = tuple(tool for tool in listed if tool in run.mandate["tools"])
    if run.mandate and run.link is Link.HANDOFF:
        # A tool may have been taken from an earlier agent since it handed over.
        for name in run.mandate["planners"]:
            theirs = tenant.agents[name].tools if name in tenant.agents else ()
            listed = tuple(tool for tool in listed if tool in theirs)
    # It shows an agent only what that agent's own calls have returned, so it needs no listing.
    if run.planner_kind not in ("workflow", EXTERNAL) and READ_RESULT not in listed and has_reader(tenant):
        listed = (*listed, READ_RESULT)
    return [
        tool
        for tool in listed
        if not (needed := tenant.tools[tool].roles) or asker.roles.intersection(needed)
    ]


def has_reader(tenant: Tenant) -> bool:
    """Return whether `read_result` is the built-in here, and not a tool of the tenant's own."""
    return READ_RESULT in tenant.tools and tenant.tools[READ_RESULT].is_built_in


def admit(context: PolicyContext, tool: str, proposed: JsonObject | str) -> Candidate | Verdict:
    """Check a call's permission and arguments. Return a candidate, or the verdict that refuses it."""
    if refusal := check_permission(context, tool):
        return refusal
    settings, run = context.tenant.tools[tool], context.run
    try:
        arguments = read_arguments(proposed, context.config.limits)
        if names_other_tenant(arguments, run.tenant, settings.vendor_tenant):
            return _stop(StopReason.CROSS_TENANT_DENIED, "The arguments name another tenant.")
        if tool not in context.contracts:
            return Verdict(CallStatus.FAILED, withheld(tool))
        contract = context.contracts[tool]
        if context.files is not None:
            arguments = with_handles(arguments, contract, context.files)
        given = finalize(
            arguments, contract, settings, tenant_id=run.tenant, person=run.person, defaults=False
        )
        final = with_defaults(given, contract, settings)
        declared = only_declared(final, contract)
    except UnfitArguments as fault:
        return Verdict(CallStatus.INVALID, str(fault), faults=fault.by_path)
    except BadInput as fault:
        return Verdict(CallStatus.INVALID, str(fault))
    proposal_key = _proposal_key(context, tool, final)
    # An invented key must not make a write new. The tool may read it, so the repeat is a conflict.
    declared_key = proposal_key if declared == final else _proposal_key(context, tool, declared)
    write_key = _write_key(context, tool, final, declared_key)
    sent = final if is_sent_defaults(context.tenant, tool) else given
    return Candidate(
        tool, final, proposal_key, digest_of(context, tool, sent), write_key, sent=sent, chosen=given
    )


def judge(context: PolicyContext, candidate: Candidate, known: Precedents) -> Verdict:
    """Decide a candidate: by earlier calls first, then by the rules, the hooks and provenance."""
    if candidate.proposal_key in known.refused:
        return _stop(StopReason.APPROVAL_DENIED, "An approver has already refused this call.")
    if (holder := known.holder) is not None:
        done = holder.status is CallStatus.SUCCEEDED
        if holder.proposal_key != candidate.proposal_key:
            same = " and ".join(context.tenant.tools[candidate.tool].key) or "declared fields"
            state = "has already been carried out" if done else "is already under way"
            other = (
                "arguments or another account" if context.tenant.is_personal(candidate.tool) else "arguments"
            )
            conflict = f"a call with the same {same}, but other {other}, {state}"
            return Verdict(CallStatus.FAILED, f"Conflict: {conflict}. This one was not sent.")
        return Verdict(CallStatus.REPLAYED if done else CallStatus.FOLLOWING, leader=holder)
    ruling = consult_rules(context, candidate.tool, candidate.arguments, known.totals)
    hook_results = (*candidate.hook_results, *(context.hook_results if candidate.write_key else ()))
    ruling = tighten(ruling, hook_results, context.tenant, candidate.tool, context.config.hooks)
    if ruling.decision == "ask" and known.doubt:
        ruling = replace(ruling, reason=joined(known.doubt.reason, ruling.reason))
    elif ruling.decision == "allow" and (doubt := _doubt_about(candidate, known)):
        ruling = addressed(doubt, None, context.tenant, candidate.tool)
    # The reason stays out of the message: a model that could read the policy could steer round it.
    settings, status = context.tenant.tools[candidate.tool], _STATUS_FOR[ruling.decision]
    reads_first = settings.precheck or settings.name_lookups or (settings.lookup and known.possibly_done)
    if status is CallStatus.PENDING and reads_first:
        status = CallStatus.CHECKING
    return Verdict(status, NOT_ALLOWED, ruling=ruling)


def withheld(tool: str) -> str:
    return f"{tool} has changed, and is withheld until an operator reviews it with `sayso tools accept`."


def check_permission(context: PolicyContext, tool: str) -> Verdict | None:
    if tool not in context.tenant.tools:
        return _stop(StopReason.UNKNOWN_TOOL, "There is no such tool.")
    if tool not in permitted_tools(context.tenant, context.run, context.asker):
        return _stop(StopReason.TOOL_NOT_ALLOWLISTED, "This run may not use that tool.")
    return None


def consult_rules(context: PolicyContext, tool: str, arguments: JsonObject, totals: Totals) -> Ruling:
    """Apply the rules. A run that works for other planners may do only what each of them could."""
    config, tenant_id = context.config, context.asker.tenant_id
    request = request_for(context, tool, arguments, totals)
    ruling = rule_on(config, tenant_id, request)
    if not (mandate := context.run.mandate):
        return ruling
    theirs = (rule_on(config, tenant_id, replace(request, planner=name)) for name in mandate["planners"])
    return strictest([*theirs, ruling], context.tenant)


def request_for(context: PolicyContext, tool: str, arguments: JsonObject, totals: Totals) -> Request:
    return Request(tool, arguments, context.asker.person, context.asker.roles, context.run.planner, totals)


def digest_of(context: PolicyContext, tool: str, arguments: JsonObject) -> str:
    """Compute the digest that binds an approval to this exact call."""
    settings = context.tenant.tools[tool]
    origin = [settings.source, context.tenant.remote_name(tool), settings.effect]
    contract = context.contracts[tool].digest
    return context.keys.digest("call", context.run.tenant, tool, origin, contract, arguments)


def _proposal_key(context: PolicyContext, tool: str, arguments: JsonObject) -> str:
    fixed = context.tenant.tools[tool].fixed
    chosen = {name: value for name, value in arguments.items() if name not in fixed}
    # Under another person's sign-in it is another call, whose result must not be replayed to this one.
    account = [context.run.person] if context.tenant.is_personal(tool) else []
    return context.keys.digest("proposal", context.run.tenant, tool, chosen, *account)


def _write_key(context: PolicyContext, tool: str, arguments: JsonObject, proposal_key: str) -> str | None:
    settings = context.tenant.tools[tool]
    if settings.effect == "read":
        return None
    if not settings.key and context.run.token_id:
        return context.keys.digest("write", context.run.token_id, context.request_key, proposal_key)
    if not settings.key:
        return context.keys.digest("write", context.run.root, proposal_key)
    # Most systems take "p-17 " for "P-17". If this one does not, a conflict is safer than a duplicate.
    values = {
        path: sorted(
            "" if value is MISSING or value is None else readable(value).strip().casefold()
            for value in values_at(arguments, path)
        )
        for path in settings.key
    }
    return context.keys.digest("business key", context.run.tenant, tool, values)


def _doubt_about(candidate: Candidate, known: Precedents) -> Ruling | None:
    if known.doubt and known.needs_person:
        return Ruling("ask", None, None, known.doubt.reason, doubt=known.doubt.cause)
    if doubt := candidate.trace.doubt:
        return Ruling(
            "ask", None, None, doubt.reason, doubt="intent" if doubt.cause == "intent" else "provenance"
        )
    return None


def _stop(reason: StopReason, message: str) -> Verdict:
    return Verdict(CallStatus.DENIED, message, stop=reason)
