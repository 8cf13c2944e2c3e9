"""Calls that an outside agent runs itself: it takes one that is cleared, and reports the outcome."""

from sayso import grants
from sayso.config.model import Config, Tenant
from sayso.db import Transaction, jobs, pauses, token_history, totals
from sayso.errors import Conflict
from sayso.jsondata import Json, JsonObject, byte_size, clean_text, compact, cut, readable
from sayso.models import ANY_ARGUMENTS, Call, CallStatus, EventType, OutsideAgent, RunState, Task
from sayso.policy import gate
from sayso.policy.rules import tallies_for
from sayso.policy.stages import satisfies
from sayso.redaction import scrub, scrub_json
from sayso.runtime import Runtime
from sayso_orchestrator.outside.views import CallView, may_show_a_secret, own_call, view_of
from sayso_orchestrator.runs.sessions import new_run

_LONGEST_ERROR = 4096
_TAKEN = (
    "This call may run once, and another attempt has been told to run it. "
    "The same call is a new one once that attempt's outcome has been reported."
)
_PAUSED = "An operator has paused this tool. Try again later."
_STOPPED = "The session that made this call has been stopped."


def take(runtime: Runtime, agent: OutsideAgent, call_id: str, attempt: str | None) -> CallView:
    """Tell the client to run a cleared call. It may do so only if the view has `may_run`.

    An approval covers one attempt, which may ask again in case it missed the answer. What the rules allow,
    they allow to every attempt, unless a running total or a rate has to count each.
    """
    config = runtime.config
    tenant, key = config.tenants.get(agent.tenant_id) or Tenant(), _attempt_key(runtime, agent, attempt)
    with runtime.ledger.write(agent.tenant_id) as tx:
        with runtime.runs.locked(tx, own_call(tx, agent, call_id).run_id) as state:
            call = state.call(call_id)
            is_cleared = call.status is CallStatus.CLEARED
            obstacle = _obstacle(tx, config, state, call, key) if is_cleared else None
            if is_cleared and not obstacle:
                if objection := _objection(tx, runtime, config, agent, state, call):
                    obstacle = objection
                    _withdraw(tx, state, call, objection)
                elif key is None or call.taken_by != key:
                    _hand_over(state, call, key)
        view = view_of(tenant, state.call(call_id), state.get)
    if view.status is not CallStatus.CLEARED:
        return view
    return view.model_copy(update={"may_run": obstacle is None, "reason": obstacle})


def report(
    runtime: Runtime, agent: OutsideAgent, call_id: str, result: Json, *, failed: bool = False
) -> CallView:
    """Record what the client says became of a call that it was told to run. Only the first report counts."""
    config = runtime.config
    tenant = config.tenants.get(agent.tenant_id) or Tenant()
    status, kept, note = _outcome(result, config.limits.result_bytes, failed=failed)
    with runtime.ledger.write(agent.tenant_id) as tx:
        with runtime.runs.locked(tx, own_call(tx, agent, call_id).run_id) as state:
            call = state.call(call_id)
            if not (tenant.runs_in_client(call.tool) and call.attempts):
                raise Conflict("The client was never told to run this call, so it has no outcome to report.")
            if call.status is CallStatus.CLEARED:
                ended = state.move_call(call, call.status, ended_at=state.now)
                state.close_call(ended, status, kept, note=note, reported=True)
                jobs.remove(tx, Task.CALL, call.id)
        if may_show_a_secret(tenant, call):  # a repeated report is answered with the stored result
            token_history.note_secret_fetched(tx, agent.token_id)
        return view_of(tenant, state.call(call_id), state.get)


def find_taken(runtime: Runtime, agent: OutsideAgent, attempt: str) -> str | None:
    """Return the id of the call that this attempt was told to run."""
    period = (runtime.config.tenants.get(agent.tenant_id) or Tenant()).period_ms(agent.name)
    with runtime.ledger.read(agent.tenant_id) as tx:
        call = token_history.taken_by(tx, agent.token_id, period, _attempt_key(runtime, agent, attempt) or "")
    return call.id if call else None


def find_cleared(runtime: Runtime, agent: OutsideAgent, tool: str, arguments: JsonObject) -> str | None:
    """Return the id of an unreported call with these arguments, for a client whose attempts have no ids."""
    config = runtime.config
    context = gate.PolicyContext(
        config, runtime.keys, new_run(config, agent), agent.actor, {tool: ANY_ARGUMENTS}
    )
    if not isinstance(candidate := gate.admit(context, tool, arguments), gate.Candidate):
        return None
    with runtime.ledger.read(agent.tenant_id) as tx:
        taken = [call for call in token_history.cleared(tx, agent.token_id) if call.attempts]
    twins = (call.id for call in taken if candidate.proposal_key in (call.proposal_key, call.original_key))
    return min(twins, default=None)


def _attempt_key(runtime: Runtime, agent: OutsideAgent, attempt: str | None) -> str | None:
    return runtime.keys.digest("attempt", agent.token_id, attempt) if attempt else None


def _obstacle(tx: Transaction, config: Config, state: RunState, call: Call, key: str | None) -> str | None:
    """Return why this attempt may not run the call, which stays cleared all the same."""
    if call.attempts and (key is None or call.taken_by != key) and not _may_be_repeated(config, call):
        return _TAKEN
    if state.run.finished:
        return _STOPPED
    return _PAUSED if pauses.is_paused(tx, call.tool) else None


def _may_be_repeated(config: Config, call: Call) -> bool:
    tenant = config.tenants.get(call.tenant)
    if call.verdict != "allow" or call.grant_id or tenant is None or call.tool not in tenant.tools:
        return False
    return not (tenant.tools[call.tool].calls_per_minute or tallies_for(config, call.tenant, call.tool))


def _objection(
    tx: Transaction, runtime: Runtime, config: Config, agent: OutsideAgent, state: RunState, call: Call
) -> str | None:
    """Check the call against today's policy, since a whole period may have passed since it was cleared."""
    context = gate.PolicyContext(config, runtime.keys, state.run, agent.actor, {})
    if refusal := gate.check_permission(context, call.tool):
        return refusal.message
    before = totals.as_judged(tx, call, state.run.person, tallies_for(config, call.tenant, call.tool))
    today = gate.consult_rules(context, call.tool, state.arguments(call), before)
    if call.grant_id and today.decision != "deny":
        is_covered = grants.get(tx, call.grant_id).revoked_at is None
    else:
        is_approved = call.verdict == "ask" and satisfies(call.approvers, today.approvers)
        is_covered = today.decision == "allow" or (today.decision == "ask" and is_approved)
    return None if is_covered else "Policy changed, and no longer allows this call as it was judged."


def _withdraw(tx: Transaction, state: RunState, call: Call, reason: str) -> None:
    """Deny a call that no attempt has taken. One that has been taken stays open for its report."""
    if not call.attempts:
        state.record(EventType.POLICY_DENIED, call=call.id, tool=call.tool, check="worker", reason=reason)
        state.close_call(call, CallStatus.DENIED, reason)
        jobs.remove(tx, Task.CALL, call.id)


def _hand_over(state: RunState, call: Call, key: str | None) -> None:
    attempt = call.attempts + 1
    state.move_call(call, CallStatus.CLEARED, attempts=attempt, sent_at=state.now, taken_by=key)
    if call.is_write:
        state.record(EventType.WRITE_STARTED, call=call.id, tool=call.tool, attempt=attempt)


def _outcome(result: Json, most_bytes: int, *, failed: bool) -> tuple[CallStatus, Json, str | None]:
    if failed:
        error = cut(scrub(clean_text(readable(result))), _LONGEST_ERROR) if result else ""
        return CallStatus.FAILED, error or "The client reported a failure.", None
    if byte_size(compact(result)) > most_bytes:
        return CallStatus.SUCCEEDED, None, f"The result is over {most_bytes} bytes (limits.result_bytes)."
    return CallStatus.SUCCEEDED, scrub_json(result), None
