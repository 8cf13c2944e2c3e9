"""The loop. Each turn of it is one step, and `take_step` is the whole of a step:

1. `preflight` finds a reason to stop or to wait, or lets the step go on.
2. The planner is shown the run so far, and proposes calls or an answer. No connection is held meanwhile.
3. The proposal is checked, and stored in one commit, which also charges the step. A write may first need the
   run's `intent`, which says what the asker asked for.

That commit decides what comes next (`RunState.settle`). Each call that the gate allowed becomes a job for
`sayso_workers.executor`, and each that it asked about waits for approvers. The commit that closes the last
of them makes the next step due. An answer, or any reason to stop, ends the run in `finish`.

`job.state` is the run as it was loaded, and is only read. To change it, give `job.end` a transition: that
gets its own copy, and the commit ends the job's lease. `state.resume` starts the deadline's clock, and
`state.park` stops it.
"""

from collections.abc import Callable, Mapping, Sequence

from sayso.db import Transaction
from sayso.errors import BadInput
from sayso.hooks import screen_answer
from sayso.jsondata import clean_text, cut
from sayso.models import (
    HANDOFF,
    READ_RESULT,
    Actor,
    Done,
    EventType,
    JobResult,
    RetryIn,
    RunState,
    StopReason,
    WaitFor,
    content_keys,
)
from sayso.policy.arguments import offered
from sayso.policy.gate import Candidate, PolicyContext, Verdict, has_reader, permitted_tools
from sayso.policy.uploads import handles_of
from sayso.queue.run_job import RunJob
from sayso.times import moment
from sayso.tracing import spans
from sayso_orchestrator.planners import base
from sayso_orchestrator.planners.factory import planner_for
from sayso_orchestrator.runs import briefs, finish, intent, preflight, proposals, sessions
from sayso_orchestrator.runs.answers import MOST_REFUSED_ANSWERS, terms_for, verify
from sayso_orchestrator.runs.attachments import cuts_of, pictures_of, withdraw_pictures
from sayso_orchestrator.runs.budget import BudgetMeter, DailySpendReached
from sayso_orchestrator.runs.handoffs import naming_targets
from sayso_orchestrator.runs.history import ThreadHistory, thread_history
from sayso_orchestrator.runs.mentions import NAMED_QUESTION
from sayso_orchestrator.runs.provenance import Tracer
from sayso_orchestrator.runs.readers import restrict
from sayso_orchestrator.runs.unread import SHORTENED_EARLIER, note_coverage


def take_step(job: RunJob) -> JobResult:
    if job.run.is_external:
        return sessions.end_if_over(job)
    with spans.timed(spans.Span("step", {"sayso.step": job.run.steps + 1})):
        asker_or_result = preflight.run(job)
        if not isinstance(asker_or_result, Actor):
            return asker_or_result  # the run has stopped, or has to wait
        step = Step(job, asker=asker_or_result)
        match step.ask_planner():
            case base.Calls() as calls:
                return step.propose_calls(calls)
            case base.Answer() as answer:
                return step.answer(answer)
            case base.Malformed() as malformed:
                return step.refuse(malformed)
            case base.TryLater(seconds):
                return step.try_later(seconds)
            case base.Stop(StopReason.DEPENDENCY_UNAVAILABLE) if step.is_first_with_pictures:
                return step.try_without_pictures()
            case base.Stop(reason, detail):
                return finish.stop(job, reason, detail)


class Step:
    """What one step shows its planner, and how it stores each kind of proposal."""

    def __init__(self, job: RunJob, asker: Actor) -> None:
        self._job = job
        self._number = job.run.steps + 1
        self._pins = job.pins(permitted_tools(job.tenant, job.run, asker))
        self._thread = thread_history(job) if self._number == 1 else ThreadHistory()
        self._provenance = Tracer(job.runtime.ledger, job.config, job.state, self._thread)
        # A tool whose source now offers another contract than the pinned one is withheld from the planner.
        contracts = {tool: pin.usable for tool, pin in self._pins.items() if pin.usable}
        from_hooks = job.state.hook_results(content_keys.HOOKS_ON_QUESTION, content_keys.HOOKS_ON_THREAD)
        from_hooks += self._thread.hook_results
        self._context = PolicyContext(
            job.config, job.runtime.keys, job.run, asker, contracts, from_hooks, files=handles_of(job.state)
        )

    def ask_planner(self) -> base.Proposal:
        job, run, state = self._job, self._job.run, self._job.state
        # These calls were proposed already, and then kept by `_keep_unjudged`.
        if held := state.get(content_keys.held_proposal(self._number)):
            return base.Calls([base.ProposedCall(**call) for call in held["calls"]], held["memo"])
        tools = {
            name: offered(contract, job.tenant.tools[name])
            for name, contract in self._context.contracts.items()
        }
        if HANDOFF in tools and proposals.is_handoff(job.tenant, HANDOFF):
            tools[HANDOFF] = naming_targets(tools[HANDOFF], job.tenant, run)
        reader = tools.pop(READ_RESULT, None) if has_reader(job.tenant) else None
        planner_input = base.PlannerInput(
            question=briefs.OWN_QUESTION if run.mandate else state.get(NAMED_QUESTION) or state.question,
            arguments=state.get(content_keys.UNTYPED_ARGUMENTS) or state[content_keys.QUESTION]["arguments"],
            person=run.person,
            started_at=moment(run.created_at).astimezone(job.tenant.timezone),
            tools=tools,
            turns=state.turns,
            earlier=self._thread.exchanges,
            recalled=state.get(content_keys.RECALLED) or "",
            handed_over=briefs.for_planner(state),
            attached=state.get(content_keys.ATTACHMENTS_SHOWN) or "",
            pictures=pictures_of(state, job.config),
            cut_attachments=cuts_of(state),
            reader=reader,
            select={name: paths for name in tools if (paths := job.tenant.tools[name].select)},
            answer_terms=terms_for(job.tenant, run).in_words,
            seconds_left=job.seconds_left,
            attempt=job.lease.retries + 1,
            cache=state.cache,
        )
        planner = planner_for(job.config, run.tenant, run.planner_kind, run.planner)
        try:
            return planner.propose(planner_input, BudgetMeter(job))
        except DailySpendReached as limit:
            return base.Stop(StopReason.COST_EXCEEDED, str(limit))

    def propose_calls(self, proposal: base.Calls) -> JobResult:
        """Put the calls to the gate, and store each with its verdict."""
        job, context = self._job, self._context
        if feedback := proposals.fault_of_step(job.config, job.tenant, proposal.calls):
            return self.refuse(base.Malformed(feedback, proposal.memo))
        if proposals.has_write(job.tenant, proposal.calls) and (
            wait := job.runtime.live_config.write_delay(job.config)
        ):
            return self._hold(proposal, wait)
        # Hooks and provenance are slow, so they come before the commit, which may hold the run's lock.
        candidates = self._provenance.traced(
            context, proposals.admit_all(context, job.state.question, proposal.calls)
        )
        while True:
            try:
                return self._store_calls(proposal, candidates)
            except intent.IntentMissing:
                job.commit(lambda _tx, state: self._keep_unjudged(state, proposal))
                intent.find_intent(job, context)
            except intent.ReadsMissing as missing:
                return self._read_for_intent(proposal, missing.reads)

    def _store_calls(self, proposal: base.Calls, candidates: Sequence[Candidate | Verdict]) -> JobResult:
        job, context = self._job, self._context

        def store(tx: Transaction, state: RunState) -> None:
            guard = intent.IntentGuard(tx, state, context, self._provenance)
            state.keep(content_keys.turn(self._number), content_keys.TurnContent(memo=proposal.memo))
            if state.now >= state.run.start_clock(state.now):
                finish.stop_early(tx, state, job.config, StopReason.DEADLINE_EXCEEDED)
            elif reason := proposals.store_calls(
                tx, state, context, job.state, proposal.calls, candidates, guard
            ):
                finish.stop_early(tx, state, job.config, reason)
            else:
                self._provenance.keep_origins(state, candidates)
                if any(call.delegates and call.status.is_open for call in state.latest_calls):
                    note_coverage(state, proposal.coverage)

        return self._commit_turn(store)

    def answer(self, answer: base.Answer) -> JobResult:
        """End the run with an answer that passes the host's checks, or tell the planner what to correct."""
        job, config = self._job, self._job.config
        try:
            verified = verify(
                answer.text, terms_for(job.tenant, job.run), job.state, config.limits.json_depth
            )
        except BadInput as fault:
            return self._refuse_answer(answer, f"Your answer was not accepted. {fault}")
        from_hooks = screen_answer(config, job.run, self._context.asker, job.state.question, verified.text)
        finish.screen_report(job)

        def store(tx: Transaction, state: RunState) -> None:
            note_coverage(state, answer.coverage)
            finish.conclude(tx, state, config, verified, from_hooks)

        return self._commit_turn(store)

    def refuse(self, proposal: base.Malformed) -> JobResult:
        """Tell the planner that its turn could not be used. Too many in a row stop the run."""
        is_last = self._job.state.malformed_in_a_row + 1 >= proposals.MALFORMED_IN_A_ROW
        turn = content_keys.TurnContent(memo=proposal.memo, feedback=proposal.feedback)
        stop = StopReason.SCHEMA_INVALID if is_last else None
        return self._store_refusal(turn, EventType.PROPOSAL_REFUSED, stop)

    def try_later(self, seconds: float) -> JobResult:
        """Try the same step again, with the deadline running, as when the provider is busy."""
        job = self._job

        def transition(_tx: Transaction, state: RunState) -> JobResult:
            state.resume(job.lease.claimed_at)
            return RetryIn(max(min(seconds, job.seconds_left), 0))

        return job.end(transition)

    @property
    def is_first_with_pictures(self) -> bool:
        return self._number == 1 and bool(pictures_of(self._job.state, self._job.config))

    def try_without_pictures(self) -> JobResult:
        """Servers refuse a picture for a text-only model with 400, 404 or 500, so any failure may be that."""
        job = self._job

        def transition(_tx: Transaction, state: RunState) -> JobResult:
            state.resume(job.lease.claimed_at)
            withdraw_pictures(state, job.config)
            return RetryIn(0)

        return job.end(transition)

    def _refuse_answer(self, answer: base.Answer, feedback: str) -> JobResult:
        is_last = self._job.state.refused_answers + 1 >= MOST_REFUSED_ANSWERS
        text = cut(clean_text(answer.text), self._job.config.limits.result_bytes_shown)
        turn = content_keys.TurnContent(memo=answer.memo, feedback=feedback, refused_answer=text)
        stop = StopReason.INVALID_ANSWER if is_last else None
        return self._store_refusal(turn, EventType.ANSWER_REFUSED, stop)

    def _store_refusal(
        self, turn: content_keys.TurnContent, kind: EventType, stop: StopReason | None
    ) -> JobResult:
        def store(tx: Transaction, state: RunState) -> None:
            digest = state.keep_for_trail(content_keys.turn(self._number), turn)
            state.record(kind, step=self._number, cause_digest=digest)
            if stop:
                finish.stop_early(tx, state, self._job.config, stop)

        return self._commit_turn(store)

    def _hold(self, proposal: base.Calls, seconds: float) -> JobResult:
        """Keep writes unjudged while the configuration is being saved, as only a step can run new hooks."""

        def transition(_tx: Transaction, state: RunState) -> JobResult:
            self._keep_unjudged(state, proposal)
            state.park()
            return WaitFor(seconds)

        return self._job.end(transition)

    def _read_for_intent(self, proposal: base.Calls, reads: Mapping[int, base.ProposedCall]) -> JobResult:
        """Start the host's own reads. Once they have closed, this same step is taken again."""
        outcomes = proposals.admit_all(self._context, self._job.state.question, list(reads.values()))

        def transition(tx: Transaction, state: RunState) -> JobResult:
            self._keep_unjudged(state, proposal)
            proposals.store_host_reads(tx, state, self._context, reads, outcomes)
            return Done()

        return self._job.end(transition)

    def _keep_unjudged(self, state: RunState, proposal: base.Calls) -> None:
        """Store the proposal, so that the planner is not asked for it again."""
        if (key := content_keys.held_proposal(self._number)) not in state:
            calls = [vars(call) for call in proposal.calls]
            state.keep(key, content_keys.HeldProposal(calls=calls, memo=proposal.memo))
        state.resume(self._job.lease.claimed_at)

    def _commit_turn(self, store: Callable[[Transaction, RunState], None]) -> JobResult:
        """Charge the step and store its turn. The lease fences this, so a step is charged only once."""
        job = self._job

        def transition(tx: Transaction, state: RunState) -> JobResult:
            state.resume(job.lease.claimed_at)
            state.run.steps, state.run.config_version = self._number, job.config.fingerprint
            if self._number == 1:
                self._record_context(state)
            self._provenance.store(state)
            store(tx, state)
            return Done()

        return job.end(transition)

    def _record_context(self, state: RunState) -> None:
        kept_back = READ_RESULT if has_reader(self._job.tenant) else None
        state.record(
            EventType.CONTEXT_COMPOSED,
            tools=[tool for tool, pin in self._pins.items() if not pin.offered and tool != kept_back],
            withheld=[tool for tool, pin in self._pins.items() if pin.offered] or None,
            earlier=len(self._thread.exchanges),
        )
        if self._thread.private:
            restrict(state, self._thread.readers)
        if self._thread.shortened:
            state.keep(SHORTENED_EARLIER, list(self._thread.shortened))
        if self._thread.hook_results:
            state.keep_hook_results(content_keys.HOOKS_ON_THREAD, self._thread.hook_results, earlier=True)
