"""Applies an approver's edit, which must pass the whole gate as the asker's own call would.

The call keeps its id and its place in the planner's history, and takes the new arguments.
"""

from dataclasses import dataclass, replace
from typing import Any

from sayso.config.model import Config
from sayso.config.tools import Tool
from sayso.db import Transaction, calls, contents, pins, runs, totals
from sayso.db.idempotency import PrecedentFinder
from sayso.errors import BadInput, Conflict, Forbidden
from sayso.hooks import screen_calls
from sayso.jsondata import Json, JsonObject, canonical, shorten
from sayso.messages import Translator, translator_for
from sayso.models import Actor, Call, CallStatus, EventType, RunState, Task, content_keys, first_with
from sayso.name_lookups import reads_for
from sayso.paths import Place, changed_places, differences, for_planner, join_path
from sayso.people import find_actor
from sayso.policy import gate
from sayso.policy.arguments import arguments_for
from sayso.policy.gate import Candidate, PolicyContext, Verdict
from sayso.policy.rules import Ruling
from sayso.runtime import Runtime
from sayso.slack.blocks import visible
from sayso_approvals import store
from sayso_approvals.models import Approval, ApprovalStatus, DecisionRefused, UnfitEdit
from sayso_approvals.quorum import Quorum, Support


@dataclass(frozen=True)
class CheckedEdit:
    """New arguments that fit the tool, with what hooks said of them."""

    context: PolicyContext
    candidate: Candidate
    changes_nothing: bool
    needs_new_state: bool
    has_unseen_values: bool
    """A default or a fixed argument has filled in something that the editor neither read nor wrote."""

    @property
    def is_a_vote(self) -> bool:
        return not (self.needs_new_state or self.has_unseen_values)


def prepare(
    runtime: Runtime, config: Config, approval: Approval, arguments: JsonObject
) -> CheckedEdit | DecisionRefused:
    """Validate new arguments and put them to the hooks. Hooks are slow, so no transaction may be open."""
    tenant, say = config.tenants[approval.tenant], translator_for(config, approval.tenant)
    sent, shown_state = content_keys.arguments(approval.call_id), content_keys.shown_state(approval.call_id)
    with runtime.ledger.read(approval.tenant) as tx:
        run, call = runs.get(tx, approval.run_id), calls.get(tx, approval.call_id)
        asker, settings = find_actor(tx, tenant, run.person), tenant.tools.get(call.tool)
        stored = contents.named(tx, [run.id], [content_keys.QUESTION, sent, shown_state])
        if asker is None or settings is None or not stored:  # an erased run has nothing stored
            return _gone(say)
        (judged,) = contents.judged_arguments(tx, [(run.id, call.id)])
        hook_results = contents.hook_results_of(tx, [run.id])[run.id]
        prechecks = [settings.precheck.tool] if settings.precheck else []
        pinned = pins.of_tools(tx, tenant, [call.tool, *prechecks])
    question, present = stored[run.id, content_keys.QUESTION], stored[run.id, sent]
    for name in settings.fixed:
        if name in arguments and (name not in present or arguments[name] != present[name]):
            why = say("refused_edit_fixed", name=name)
            return DecisionRefused("edit_invalid", UnfitEdit(say("refused_edit", why=why), {}))
    contracts = {tool: pin.usable for tool, pin in pinned.items() if pin.usable}
    earlier = (content_keys.HOOKS_ON_QUESTION, content_keys.HOOKS_ON_THREAD)
    carried = [result for name in earlier for result in hook_results.get(name, ())]
    context = PolicyContext(config, runtime.keys, run, asker, contracts, carried)
    chosen = {name: value for name, value in arguments.items() if name not in settings.fixed}
    admitted = gate.admit(context, call.tool, chosen)
    if isinstance(admitted, Candidate):
        # Leaving out a value is no change if its default brings it back. Nor is a default that is new.
        place = _locked_change(settings, present, admitted.sent)
        if place and _locked_change(settings, present, chosen):
            return _not_editable(say, settings, place)
    (outcome,) = screen_calls(context, question["text"], [admitted])
    if isinstance(outcome, Verdict):
        return _refusal(say, outcome)
    has_its_state = (run.id, shown_state) in stored and _asks_the_same(
        context, settings, judged or present, outcome.arguments
    )
    # Whoever types another id has not seen its name, and votes only after the card shows it.
    new_names = reads_for(settings, outcome.arguments).keys() - reads_for(settings, judged or present).keys()
    return CheckedEdit(
        context,
        outcome,
        changes_nothing=outcome.digest == call.digest,
        needs_new_state=bool(new_names or (settings.precheck and not has_its_state)),
        has_unseen_values=_is_unseen(outcome.sent, chosen, present),
    )


def apply(
    tx: Transaction, state: RunState, quorum: Quorum, edit: CheckedEdit, vote: Support, reason: str | None
) -> Approval:
    """Give the call its new arguments. If the gate refuses, raise `DecisionRefused` and change nothing."""
    approval, context, candidate, editor = quorum.approval, edit.context, edit.candidate, vote.voter
    call, say = calls.get(tx, approval.call_id), translator_for(context.config, approval.tenant)
    finder = PrecedentFinder(
        tx, state, context, calls.of_runs(tx, [call.run_id]), [candidate], replacing=call
    )
    precedents = finder.bearing_on(candidate)
    verdict = gate.judge(context, candidate, precedents)
    if verdict.ruling is None or verdict.ruling.decision == "deny":
        raise _refusal(say, verdict, candidate)
    # Arguments that the rules would allow stay with the groups that were asked.
    ruling = verdict.ruling
    if ruling.decision == "allow":
        ruling = Ruling("ask", call.rule, call.approvers, approval.reason)
    if any(group not in quorum.tenant.approvers for group in ruling.groups):
        raise _gone(say)

    call = _rewrite_call(tx, state, finder, call, edit, ruling)
    digest = _replace_contents(state, approval, edit, editor, reason)
    totals.release(tx, state, call, approval.edits)
    totals.reserve(tx, state, call, candidate.arguments, precedents.totals)
    store.supersede_votes(tx, approval.id, state.now)
    edited = store.update(
        tx,
        approval,
        status=ApprovalStatus.CHECKING,
        digest=approval.next_digest(call),
        edits=approval.edits + 1,
        approvers=ruling.groups[0],
        stages=quorum.stages_after_edit(ruling.approvers, vote if edit.is_a_vote else None),
        reason=ruling.reason,
    )
    state.record(
        EventType.APPROVAL_EDITED,
        **edited.event_fields,
        by=editor.person,
        approvers=ruling.approvers,
        rule=ruling.rule,
        config=context.config.fingerprint,
        arguments_digest=digest,
    )
    return edited


def _rewrite_call(
    tx: Transaction, state: RunState, finder: PrecedentFinder, call: Call, edit: CheckedEdit, ruling: Ruling
) -> Call:
    candidate = edit.candidate
    new = replace(
        call,
        status=CallStatus.CHECKING if edit.needs_new_state else CallStatus.PENDING,
        rule=ruling.rule,
        approvers=ruling.approvers,
        original_key=call.original_key or call.proposal_key,
        proposal_key=candidate.proposal_key,
        digest=candidate.digest,
        write_key=candidate.write_key,
        holds_key=candidate.write_key is not None,
        effect=edit.context.tenant.tools[call.tool].effect,
    )
    if new.holds_key:
        new = finder.take_key(new)
    changes = {name: value for name, value in vars(new).items() if value != getattr(call, name)}
    state.move_call(call, changes.pop("status", call.status), **changes)
    # Those that waited for this call, as their twin, are its twin no longer.
    for follower_id in calls.followers_of(tx, [call.id]):
        state.schedule(Task.CALL, follower_id)
    return new


def _replace_contents(
    state: RunState, approval: Approval, edit: CheckedEdit, editor: Actor, reason: str | None
) -> str:
    """Store the new arguments, keep the old ones as superseded, and return the new digest."""
    call_id, candidate = approval.call_id, edit.candidate
    replaced: list[content_keys.Key[Any]] = [
        content_keys.arguments(call_id),
        content_keys.with_defaults(call_id),
        content_keys.edit_note(call_id),
        content_keys.hooks_on_call(call_id),
    ]
    read_again: list[content_keys.Key[Any]] = [
        content_keys.shown_state(call_id),
        content_keys.found_names(call_id),
    ]
    for name in [*replaced, *(read_again if edit.needs_new_state else [])]:
        state.rename(name, content_keys.superseded(name, approval.edits))
    proposed = state[content_keys.superseded(content_keys.arguments(call_id), 0)]
    # The host's own arguments stay hidden from the planner, even if the configuration has changed them.
    hidden = dict.fromkeys(edit.context.tenant.tools[candidate.tool].fixed)
    if found := list(differences(proposed | hidden, candidate.sent | hidden)):
        note = (
            f"The approver {editor.person} edited this call's arguments: {for_planner(found)}. "
            "The outcome is that of the edited call. Do not propose the original again."
        )
        state.keep(content_keys.edit_note(call_id), note + (f" Their reason: {reason}" if reason else ""))
    if candidate.hook_results:
        state.keep_hook_results(
            content_keys.hooks_on_call(call_id), candidate.hook_results, call=call_id, tool=candidate.tool
        )
    if candidate.arguments != candidate.sent:
        state.keep(content_keys.with_defaults(call_id), candidate.arguments)
    return state.keep_for_trail(content_keys.arguments(call_id), candidate.sent)


def _asks_the_same(context: PolicyContext, settings: Tool, before: JsonObject, after: JsonObject) -> bool:
    """Whether the precheck would be given the same arguments for both."""
    precheck = settings.precheck
    if precheck is None or (contract := context.contracts.get(precheck.tool)) is None:
        return False
    read = context.tenant.tools[precheck.tool]
    try:
        first, second = (arguments_for(precheck, contract, read, arguments) for arguments in (before, after))
    except BadInput:
        return False
    return canonical(first) == canonical(second)


def _is_unseen(final: Json, written: Json, shown: Json) -> bool:
    """Whether `final` holds a value where the editor wrote none, other than the one that they were shown."""
    if isinstance(final, list) and isinstance(written, list):
        final, written = dict(enumerate(final)), dict(enumerate(written))
        shown = dict(enumerate(shown)) if isinstance(shown, list) else {}
    if not (isinstance(final, dict) and isinstance(written, dict)):
        return False
    before = shown if isinstance(shown, dict) else {}
    return any(
        _is_unseen(value, written[name], before.get(name))
        if name in written
        else value is not None and any(differences(before.get(name), value))
        for name, value in final.items()
    )


def _locked_change(settings: Tool, before: JsonObject, after: JsonObject) -> Place | None:
    """Return the first place outside `editable` that is changed, added or removed."""
    places = (place for place, _, _ in changed_places(before, after) if place[0] not in settings.fixed)
    return next((place for place in places if not settings.may_edit(place)), None)


def _not_editable(say: Translator, settings: Tool, place: Place) -> DecisionRefused:
    key = "refused_edit_locked" if settings.editable else "refused_edit_none"
    why = say(key, name=shorten(visible(join_path(place))), editable=", ".join(settings.editable or ()))
    return DecisionRefused("edit_invalid", UnfitEdit(say("refused_edit", why=why), {}))


def _gone(say: Translator) -> DecisionRefused:
    return DecisionRefused("edit_denied", Forbidden(say("refused_edit", why=say("refused_edit_gone"))))


def _refusal(say: Translator, verdict: Verdict, candidate: Candidate | None = None) -> DecisionRefused:
    if verdict.status is CallStatus.INVALID:
        unfit = UnfitEdit(say("refused_edit", why=verdict.message), verdict.faults)
        return DecisionRefused("edit_invalid", unfit)
    if verdict.status is not CallStatus.DENIED:
        why = say("refused_edit_known") if verdict.leader else verdict.message
        return DecisionRefused("edit_conflict", Conflict(say("refused_edit", why=why)))
    why = verdict.message
    if verdict.ruling:
        denial = first_with(candidate.hook_results, "deny") if candidate and verdict.ruling.hook else None
        hooks_words = f" ({denial.reason})" if denial and not denial.failed else ""
        why = say("refused_edit_denied", reason=verdict.ruling.reason + hooks_words)
    return DecisionRefused(verdict.stop or "edit_denied", Forbidden(say("refused_edit", why=why)))
