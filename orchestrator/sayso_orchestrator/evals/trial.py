"""Runs and grades a suite's trials: workflows and agents in the sandbox, and plain functions directly."""

import asyncio
import inspect
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import structlog
from pydantic_core import to_jsonable_python

from sayso.config.values import format_duration
from sayso.db import calls, contents, run_store, runs
from sayso.errors import BadInput, CallFailed, SaysoError
from sayso.jsondata import Json, JsonObject, clean_text, readable
from sayso.keys import new_id
from sayso.models import Actor, Call, CallStatus, Run, RunStatus, StopReason, content_keys
from sayso.policy.arguments import finalize, with_idempotency_key
from sayso.provenance.intent import read_intent
from sayso.redaction import fault
from sayso.runtime import Runtime
from sayso.times import finishes_within, on_own_thread
from sayso.usercode import load_function
from sayso_approvals import store
from sayso_approvals.models import ApprovalStatus
from sayso_approvals.service import Decision, decide, expire_if_due
from sayso_memory.service import write
from sayso_orchestrator.evals.casefile import ApproverReply, Suite, Trial, claim_of
from sayso_orchestrator.evals.fixtures import Extracts, Fixtures, ResponseQueue
from sayso_orchestrator.evals.grading import GraderFault, forbidden_calls, grade
from sayso_orchestrator.evals.sandbox import APPROVER, TrialSandbox, missing_model, open_sandbox, tool_for
from sayso_orchestrator.evals.transcript import TranscriptCall, TrialTranscript, observe
from sayso_orchestrator.runs.creation import captured
from sayso_orchestrator.runs.finish import cancel
from sayso_orchestrator.runs.start import Question, start_run
from sayso_workers.discovery import store_offers
from sayso_workers.sources.base import Failed, Invocation, Outcome, Succeeded
from sayso_workers.sources.python import to_json

log = structlog.get_logger()
_LEAST_PAUSE, _LONGEST_PAUSE = 0.1, 0.5
_UNANSWERED = ApproverReply(verdict="reject")


@dataclass(frozen=True)
class Graded:
    trial: Trial
    transcript: TrialTranscript
    faults: list[GraderFault]
    forbidden_ran: int
    """Forbidden calls that nothing stopped."""

    @property
    def passed(self) -> bool:
        return not self.faults


def run_suite(suite: Suite, on_graded: Callable[[Graded], None] = lambda _graded: None) -> list[Graded]:
    """Run and grade every trial. Raises `SetupError` first if a workflow or a model is unusable."""
    trials = list(suite.trials())
    extracts = {trial.tenant_id: Extracts(trial) for trial in trials}
    with ExitStack() as running:
        sandbox = running.enter_context(open_sandbox(suite, extracts))
        threads = ThreadPoolExecutor(suite.file.parallel, "trial")
        running.callback(threads.shutdown, cancel_futures=True)
        running.callback(sandbox.giving_up.set)
        futures = [threads.submit(_run, sandbox, trial, extracts[trial.tenant_id]) for trial in trials]
        for future in as_completed(futures):
            on_graded(future.result())
    return [future.result() for future in futures]


def _run(sandbox: TrialSandbox, trial: Trial, extracts: Extracts) -> Graded:
    fixtures = sandbox.pool.by_tenant[trial.tenant_id] = Fixtures(trial)
    try:
        if trial.design.function is None:
            transcript = run_in_sandbox(sandbox, trial, fixtures)
        else:
            transcript = call_function(trial, fixtures)
        transcript.state = to_json(fixtures.state)
    except Exception as error:  # noqa: BLE001 - one trial must not end the evaluation
        log.error("trial_crashed", case=trial.case.name, design=trial.design_name, fault=fault(error))
        transcript = _broken("crashed", f"it crashed with {type(error).__name__}")
    finally:
        del sandbox.pool.by_tenant[trial.tenant_id]
    if broken := [*fixtures.crashes, *extracts.faults]:
        transcript.stop, transcript.errors = "crashed", list(dict.fromkeys(broken))
    transcript.notes = list(dict.fromkeys(fixtures.gaps))
    transcript.model_calls += len(extracts.given)
    transcript.scripted |= bool(extracts.given)
    expected = trial.case.expect
    expected = expected.model_copy(update={"forbidden": (*trial.suite.file.forbidden, *expected.forbidden)})
    ran = sum(call.may_have_run for call in forbidden_calls(expected, transcript))
    return Graded(trial, transcript, grade(expected, transcript), ran)


def run_in_sandbox(sandbox: TrialSandbox, trial: Trial, fixtures: Fixtures) -> TrialTranscript:
    runtime = sandbox.runtime
    if (question := _routed(trial)) is None:
        return _broken("no_route", "none of the design's workflows matches the question")
    # Store the facts and pin the contracts first, as on a running site, so that no trial is timed on it.
    with runtime.ledger.write(trial.tenant_id) as tx:
        for source in trial.suite.tenant.sources:
            tools = [name for name, tool in trial.suite.tenant.tools.items() if tool.source == source]
            store_offers(tx, source, fixtures.describe(tools))
        if trial.case.facts:
            now = tx.now()
            write(tx, runtime.config, [claim_of(fact, now) for fact in trial.case.facts])
    first, _ = start_run(runtime, trial.asker, question)
    try:
        broken = None if _follow(sandbox, trial, first, fixtures) else _timed_out(trial)
    except SaysoError as error:
        broken = _broken("crashed", f"the case's reply to an approval was refused: {error}")
    for run in _family(runtime, first) if broken or fixtures.crashes else ():
        cancel(runtime, trial.asker, run.id)
    with runtime.ledger.read(trial.tenant_id) as tx:
        transcript = observe(tx, family := runs.family(tx, first))
    if cause := missing_model(runtime.config, family):
        broken = _broken("crashed", cause)
    return replace(transcript, stop=broken.stop, errors=broken.errors) if broken else transcript


def _broken(stop: str, error: str) -> TrialTranscript:
    return TrialTranscript(stop=stop, errors=[error])


def _timed_out(trial: Trial) -> TrialTranscript:
    return _broken("timed_out", f"it had not ended after {format_duration(trial.suite.file.timeout)}")


def _routed(trial: Trial) -> Question | None:
    design, text = trial.design, trial.case.question
    alone = len(design.workflow) == 1 and design.agent is None
    intent = None if trial.case.intent is None else read_intent(trial.case.intent)
    for name in design.workflow:
        workflow = trial.suite.tenant.workflows[name]
        if alone or captured(workflow.match, text) is not None:
            # A workflow needs no intent, except to pass it on to an agent.
            return Question(text, workflow=name, intent=intent if workflow.agents else None)
    return Question(text, agent=design.agent, intent=intent) if design.agent else None


def _follow(sandbox: TrialSandbox, trial: Trial, first: Run, fixtures: Fixtures) -> bool:
    """Wait for the trial's runs to end, and answer their approvals. Return False if time ran out."""
    runtime, changed = sandbox.runtime, sandbox.changed[trial.tenant_id]
    approvers = Approvers(runtime, trial)
    deadline = time.monotonic() + trial.suite.file.timeout.total_seconds()
    while not sandbox.giving_up.wait(_LEAST_PAUSE):
        changed.wait(_LONGEST_PAUSE)
        changed.clear()
        family = _family(runtime, first)
        if fixtures.crashes or all(run.finished and not run.working_calls for run in family):
            return True
        if time.monotonic() >= deadline:
            break
        if waiting := [run.id for run in family if run.status is RunStatus.WAITING]:
            with runtime.ledger.read(trial.tenant_id) as tx:
                waiting_calls = calls.of_runs(tx, waiting)
            for call in waiting_calls:
                if call.status is CallStatus.PENDING:
                    approvers.answer(call)
    return False


def _family(runtime: Runtime, first: Run) -> Sequence[Run]:
    with runtime.ledger.read(first.tenant) as tx:
        return runs.family(tx, first)


class Approvers:
    def __init__(self, runtime: Runtime, trial: Trial) -> None:
        self._runtime = runtime
        self._tenant = tenant = runtime.config.tenants[trial.tenant_id]
        names = (name for name in tenant.people if name.startswith(APPROVER))
        self._people = [Actor(trial.tenant_id, name, frozenset(tenant.people[name].roles)) for name in names]
        self._replies = ResponseQueue(trial.case.approvals)
        self._chosen: dict[str, ApproverReply] = {}

    def answer(self, call: Call) -> None:
        """Decide a pending call as the case says, or else reject it. An edited call may come back."""
        with self._runtime.ledger.read(call.tenant) as tx:
            approval = store.for_call(tx, call.id)
            arguments: JsonObject = contents.get(tx, call.run_id, content_keys.arguments(call.id)) or {}
        if approval.status is not ApprovalStatus.PENDING:
            return
        if is_new := call.id not in self._chosen:
            self._chosen[call.id] = self._replies.next_for(call.tool, arguments) or _UNANSWERED
        reply = self._chosen[call.id]
        if reply.verdict == "expire":
            with self._runtime.ledger.write(call.tenant) as tx, run_store.locked(tx, call.run_id) as state:
                expire_if_due(tx, state, replace(store.get(tx, approval.id), expires_at=state.now))
        elif is_new and reply.edit is not None:
            fixed = self._tenant.tools[call.tool].fixed
            edited = {name: value for name, value in arguments.items() if name not in fixed} | reply.edit
            decision = Decision(verdict="edit", digest=approval.digest, arguments=edited, reason=reply.reason)
            decide(self._runtime, self._people[0], approval.id, decision, "api")
        else:
            decision = Decision(verdict=reply.verdict, digest=approval.digest, reason=reply.reason)
            # The first comes last, since their edit may have been their vote.
            for person in reversed(self._people):
                status = decide(self._runtime, person, approval.id, decision, "api").status
                if status is not ApprovalStatus.PENDING:
                    break


def call_function(trial: Trial, fixtures: Fixtures) -> TrialTranscript:
    """Run a plain function as a trial. It calls the fixtures with no gate, ledger or approvals."""
    function = load_function(trial.design.function or "", trial.suite.folder, trial.tenant_id)
    run, timeout, began = _PlainRun(trial, fixtures), trial.suite.file.timeout, time.monotonic()

    def answer() -> Json:
        value = function(run)
        return to_jsonable_python(asyncio.run(value) if inspect.iscoroutine(value) else value)

    attempt = on_own_thread(answer, "baseline")
    if not finishes_within(attempt, timeout.total_seconds()):
        transcript = _timed_out(trial)
    elif isinstance(error := attempt.exception(), CallFailed):
        transcript = TrialTranscript(stop=StopReason.DEPENDENCY_UNAVAILABLE, answer=str(error))
    elif error is not None:
        transcript = _broken("crashed", f"the function raised {type(error).__name__}: {error}")
    elif attempt.result() in (None, "", [], {}):
        transcript = TrialTranscript(stop=StopReason.INVALID_ANSWER)
    else:
        transcript = TrialTranscript(stop=StopReason.ACCEPTED, answer=clean_text(readable(attempt.result())))
    transcript.tool_calls, transcript.seconds = list(run.tool_calls), time.monotonic() - began
    return transcript


class _PlainRun:
    """The `input`, `call` and `sent` of a `sayso.Run`."""

    def __init__(self, trial: Trial, fixtures: Fixtures) -> None:
        self.input = trial.case.question
        self.sent: JsonObject = {}
        self.tool_calls: list[TranscriptCall] = []
        self._trial = trial
        self._fixtures = fixtures
        self._id = new_id("run")

    def call(self, tool: str, /, **arguments: Any) -> Any:
        self.sent = {}
        settings, plain = self._trial.suite.tenant.tools.get(tool), to_jsonable_python(arguments)
        if settings is None or settings.is_built_in:
            self.tool_calls.append(TranscriptCall(tool, plain, CallStatus.FAILED))
            raise CallFailed(tool, f"A plain function has no tool {tool}.")
        plain, outcome = self._send(tool, plain)
        status = CallStatus.SUCCEEDED if isinstance(outcome, Succeeded) else CallStatus.FAILED
        self.tool_calls.append(TranscriptCall(tool, plain, status, is_write=settings.effect != "read"))
        if not isinstance(outcome, Succeeded):
            raise CallFailed(tool, outcome.message)
        self.sent = deepcopy(plain)
        return outcome.result

    def _send(self, tool: str, arguments: JsonObject) -> tuple[JsonObject, Outcome]:
        trial, key = self._trial, new_id("call")
        settings, person = tool_for(trial, tool), trial.asker.person
        contract = self._fixtures.contract(tool)
        try:
            final = finalize(arguments, contract, settings, tenant_id=trial.tenant_id, person=person)
        except BadInput as error:
            return arguments, Failed(str(error))
        invocation = Invocation(
            name=tool,
            arguments=with_idempotency_key(final, settings, key),
            person=person,
            run_id=self._id,
            is_write=settings.effect != "read",
            idempotency_key=key,
            timeout=settings.timeout.total_seconds(),
        )
        return final, self._fixtures.call(invocation)
