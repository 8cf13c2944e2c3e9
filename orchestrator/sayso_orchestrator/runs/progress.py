"""The one message that says what a run is doing, and whom or what it waits for.

A change to the run only marks it stale, by scheduling `show_progress`. It is drawn from the ledger, under
the run's lock, in the commit that begins its delivery. It names tools, and never their arguments or results.
With `slack.agent`, the message lists the steps as a plan, and the thread gets the run's status.
"""

from collections import Counter
from collections.abc import Sequence

from sayso.config.model import Config, Tenant
from sayso.db import Transaction, calls, contents, outbox, pauses, runs, sign_ins
from sayso.db.outbox import Address
from sayso.jsondata import JsonObject
from sayso.messages import Translator, translator_for
from sayso.models import (
    Call,
    CallStatus,
    Done,
    JobResult,
    Lease,
    Run,
    RunStatus,
    StopReason,
    WaitFor,
    content_keys,
)
from sayso.people import unlisted_user
from sayso.queue.leases import Handler
from sayso.runtime import Runtime
from sayso.slack import agent, blocks
from sayso.slack.notices import askers_address, body_of, is_direct
from sayso.tracing.spans import follow
from sayso_approvals.fatigue.stats import slowed_until
from sayso_approvals.waits import Wait, waits_of
from sayso_orchestrator.runs.history import delegates_of
from sayso_orchestrator.runs.summary import in_brief

CANCEL = "cancel_run"

_QUOTED_LENGTH = 150
_MOST_WAITS = 5
_MOST_STEPS = 20
_WORDS_FOR = {
    CallStatus.CHECKING: "progress_checking",
    CallStatus.QUEUED: "progress_calling",
    CallStatus.SENDING: "progress_calling",
    CallStatus.FOLLOWING: "waiting_for_twin",
    CallStatus.UNKNOWN: "waiting_for_outcome",
}


def show_progress(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult | Handler:
    """Redraw a stale message. As an eager task, it waits for the run's lock only in a later commit."""

    def draw(lease: Lease, tx: Transaction) -> JobResult:
        run = runs.get(tx, lease.subject, lock=True)
        follow(run)
        if put_progress(tx, runtime.config, run):
            # Resuming does not change the run until its next commit, which may be a long way off.
            return WaitFor(pauses.RECHECK_SECONDS, pauses.RESUMED)
        return Done()

    return draw(lease, tx) if runs.try_lock(tx, lease.subject) else draw


def put_progress(tx: Transaction, config: Config, run: Run) -> bool:
    """Post the message, or bring it up to date. Return whether it says that the run is paused."""
    if run.reply_to is None or run.mandate:  # a delegate is shown in the message of the run at the front
        return False
    say, address = translator_for(config, run.tenant), Address(**run.reply_to)
    as_agent, steps = bool(config.slack and config.slack.agent), None
    if run.finished:
        lines, rest, so_far, buttons, at_work = [_ending(say, run, address)], [], [], [], run
    else:
        proposed = calls.of_runs(tx, [run.id]) if run.steps else []
        delegates = delegates_of(tx, run, proposed)
        proposed += calls.of_runs(tx, [delegate.id for delegate in delegates]) if delegates else []
        at_work = next((delegate for delegate in reversed(delegates) if not delegate.finished), run)
        lines = [] if at_work is run else [say("progress_delegated", agent=at_work.planner)]
        in_hand = [call for call in proposed if call.run_id == at_work.id]
        waits = waits_of(tx, config.tenants.get(run.tenant), in_hand)
        lines += _doing(tx, config, at_work, in_hand, waits)
        rest, so_far = _who_and_until(say, waits), _done_so_far(say, proposed)
        buttons = [blocks.actions(cancel_button(say, run))]
        # A plan shows how each call ended, which for a private run is for its asker alone.
        if as_agent and all(askers_address(member) == address for member in (run, *delegates)):
            steps = _plan(say, proposed)
    text = "\n".join(lines)
    content = [*reminder_of_question(tx, say, run, address), blocks.plain_section(text), *rest]
    body = body_of(text, [*content, *so_far, *buttons])
    if steps:
        body = agent.with_layout(body, [*content, steps, *buttons])
    # A wait may last for days, and nothing else tells of it. An ending has the answer beside it.
    fleeting = at_work.status is not RunStatus.WAITING
    key, is_needed = f"progress:{run.id}", True
    if run.finished and not ((earlier := outbox.get(tx, key)) and earlier.copy):
        # A message that was left out needs no ending, unless that says where the answer has gone.
        fleeting = askers_address(run) == address
        is_needed = earlier is not None or not fleeting
    if is_needed:
        outbox.put(tx, key, address, body, run_id=run.id, progress=fleeting)
    if as_agent:
        # A run whose delegate has just ended is about to go on, though it is stored as waiting.
        is_collecting = not run.finished and any(call.status is CallStatus.DELEGATED for call in in_hand)
        agent.put_status(
            tx, run, address, agent.Status.PROCESSING if is_collecting else agent.status_of(at_work)
        )
    return say("waiting_paused") in lines


def cancel_button(say: Translator, run: Run) -> JsonObject:
    return blocks.button(say("cancel"), CANCEL, f"{run.tenant} {run.id}")


def reminder_of_question(tx: Transaction, say: Translator, run: Run, address: Address) -> list[JsonObject]:
    """Quote the question where its reader cannot see it: it was asked somewhere else, or typed by nobody."""
    # Whatever a person asks in Slack has a thread.
    is_automatic = run.thread is None and address.thread_ts is None and not is_direct(address.channel)
    if not (address.is_user or is_automatic):
        return []
    if not (question := contents.get(tx, run.id, content_keys.QUESTION)):
        return []
    words = "asked_automatically" if is_automatic else "you_asked"
    return [blocks.plain_context(say(words, question=in_brief(question["text"], _QUOTED_LENGTH)))]


def _ending(say: Translator, run: Run, address: Address) -> str:
    if askers_address(run) != address:
        return say("answered_privately" if run.slack_user else "answer_not_posted")
    return say("progress_done" if run.stop_reason is StopReason.ACCEPTED else "progress_stopped")


def _doing(
    tx: Transaction, config: Config, run: Run, proposed: Sequence[Call], waits: Sequence[Wait]
) -> list[str]:
    say, tenant = translator_for(config, run.tenant), config.tenants.get(run.tenant)
    lines, awaited = [], {wait.call_id: wait.roles for wait in waits}
    for call in proposed:
        if call.status is CallStatus.PENDING:
            roles = [" / ".join(alternatives) for alternatives in awaited.get(call.id) or [["?"]]]
            lines += [say("waiting_for_approval", tool=call.tool, role=role) for role in roles]
        elif call.status is CallStatus.HELD:
            lines.append(say(_why_held(tx, tenant, run, call), tool=call.tool, source=call.source))
        elif call.status in _WORDS_FOR:
            lines.append(say(_WORDS_FOR[call.status], tool=call.tool))
    if lines:
        return list(dict.fromkeys(lines))
    if run.status is RunStatus.WAITING and run.deadline_at is None:
        if pauses.is_paused(tx):
            return [say("waiting_paused")]
        if tenant and slowed_until(tx, tenant, run.person):
            return [say("waiting_slowed")]
        if tenant and tenant.quotas.concurrent_runs:
            return [say("waiting_for_room")]
    return [say("progress_working")]


def _why_held(tx: Transaction, tenant: Tenant | None, run: Run, call: Call) -> str:
    if pauses.is_paused(tx, call.tool):
        return "waiting_paused"
    source = call.source or ""
    account = tenant.accounts_of(run.person).get(source) if tenant else None
    lacks_sign_in = account is not None and sign_ins.get(tx, source, account).signed_at is None
    return "waiting_for_sign_in" if lacks_sign_in else "waiting_for_rate"


def _who_and_until(say: Translator, waits: Sequence[Wait]) -> list[JsonObject]:
    """Say who can approve and until when. Slack supplies the names of those whom no entry lists."""

    def name(person: str) -> str:
        return blocks.user_mention(user) if (user := unlisted_user(person)) else blocks.escape(person)

    lines = []
    for wait in waits:
        tool = f"{blocks.escape(wait.tool)}: " if any(other.tool != wait.tool for other in waits) else ""
        expiry = say("wait_expires", when=blocks.date(wait.expires_at.timestamp()))
        lines.append(f"{tool}{wait.who(say, map(name, wait.people))} {expiry}")
    return [blocks.mrkdwn_context(line) for line in list(dict.fromkeys(lines))[:_MOST_WAITS]]


def _plan(say: Translator, proposed: Sequence[Call]) -> JsonObject | None:
    """List the latest calls, each with how it stands."""
    latest = sorted(proposed, key=lambda call: call.created_at)[-_MOST_STEPS:]
    tasks = [blocks.task(call.id, say.tool(call.tool), _task_status(call.status)) for call in latest]
    done = sum(not call.status.is_open for call in proposed)
    return blocks.plan(say("progress_steps", done=done, count=len(proposed)), tasks) if tasks else None


def _task_status(status: CallStatus) -> blocks.TaskStatus:
    if status.is_working or status is CallStatus.DELEGATED:
        return "in_progress"
    return "pending" if status.is_waiting else "complete" if status.has_result else "error"


def _done_so_far(say: Translator, proposed: Sequence[Call]) -> list[JsonObject]:
    times = Counter(call.tool for call in proposed if call.status.has_result)
    names = [f"{tool} ({count})" if count > 1 else tool for tool, count in times.items()]
    return [blocks.plain_context(say("progress_so_far", tools=", ".join(names)))] if names else []
