"""Takes one call from an outside agent: joins it to an earlier one, or puts it to the gate and stores it.

A client chooses its own session ids, so nothing that protects anybody may depend on them. The steps, the
retries, the rejections and the secret reads are all looked up by token, under that token's lock.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import structlog

from sayso.config.model import Config, Tenant
from sayso.config.values import format_duration
from sayso.db import Transaction, token_history
from sayso.errors import BacklogFull, BadInput, Conflict, NotNow, SetupError
from sayso.jsondata import JsonObject, clean_text, cut
from sayso.models import Call, CallStatus, OutsideAgent, Run, RunState
from sayso.policy import gate
from sayso.policy.arguments import read_arguments
from sayso.policy.gate import Candidate, PolicyContext, Verdict
from sayso.policy.rules import hooks_for, tallies_for
from sayso.runtime import Runtime
from sayso.times import finishes_within
from sayso_approvals.fatigue.stats import slowed_until
from sayso_orchestrator.outside.tools import contract_of
from sayso_orchestrator.outside.views import CallView, may_show_a_secret, stored_view, view_of
from sayso_orchestrator.planners.base import ProposedCall
from sayso_orchestrator.runs import backlog, proposals, sessions

log = structlog.get_logger()

LONGEST_ID = 255
"""In characters, for a session's id and an idempotency key."""
_LONGEST_TOOL_NAME = 64
_SAVING_SECONDS = 10
# A read that ends this soon is answered from memory. After that, its request waits without a thread.
_QUICK_SECONDS = 0.05
_FLOODING = "Too many of this person's calls have needed approval lately. Try again later."
_NO_ROOM = "Sayso has too much work in hand (quotas.backlog), so this call was not stored. Try again shortly."


@dataclass(frozen=True)
class Proposal:
    tool: str
    arguments: JsonObject | str
    session: str | None = None
    """Without one, the token's calls share a run."""
    idempotency_key: str | None = None


def propose(runtime: Runtime, agent: OutsideAgent, proposal: Proposal) -> CallView:
    """Store a call, or find the one that it repeats. Once this returns, the call cannot be lost."""
    if max(len(proposal.session or ""), len(proposal.idempotency_key or "")) > LONGEST_ID:
        raise BadInput(f"A session's id or an idempotency key may have at most {LONGEST_ID} characters.")
    request = _Request(runtime, _whole_config(runtime, agent, proposal.tool), agent, proposal)
    while True:
        try:
            return request.store()
        except NotNow:
            continue  # the session's run ended just now, so the next try starts another


def _whole_config(runtime: Runtime, agent: OutsideAgent, tool: str) -> Config:
    """Return the configuration. A write waits while the file is being saved, as half may lack a rule."""
    give_up_at = time.monotonic() + _SAVING_SECONDS
    while True:
        config = runtime.config
        tools = tenant.tools if (tenant := config.tenants.get(agent.tenant_id)) else {}
        is_read = tool in tools and tools[tool].effect == "read"
        if is_read or not (seconds := runtime.live_config.write_delay(config)):
            return config
        if time.monotonic() > give_up_at:
            raise SetupError(
                "The configuration is being saved, so this call was not stored. Try again shortly."
            )
        time.sleep(seconds)


class _Request:
    def __init__(self, runtime: Runtime, config: Config, agent: OutsideAgent, proposal: Proposal) -> None:
        """Check the call by itself, and put it to the hooks. That is slow, so it comes before any lock."""
        self._runtime, self._config, self._agent = runtime, config, agent
        self._call = ProposedCall(proposal.tool, proposal.arguments)
        self._session_key = runtime.keys.digest("session", agent.token_id, proposal.session or "")
        self._new_run = sessions.new_run(config, agent, self._session_key)
        self._tenant = config.tenants[agent.tenant_id]
        self._period = self._tenant.period_ms(agent.name)
        self._context = self._context_for(proposal)
        (self._outcome,) = proposals.admit_all(self._context, "", [self._call])
        self._digest = self._request_digest() if proposal.idempotency_key else None

    def store(self) -> CallView:
        with self._runtime.ledger.write(self._agent.tenant_id) as tx:
            tx.lock(self._agent.token_id)
            earlier = self._precedents(tx)
            if first := self._first_call(tx, earlier):
                if may_show_a_secret(self._tenant, first):
                    token_history.note_secret_fetched(tx, self._agent.token_id)
                return stored_view(tx, self._tenant, first, joined=True)
            standing = self._standing(tx)
            if self._has_spent_its_steps(tx, standing):
                return self._out_of_steps(standing)
            if self._needs_a_worker() and not self._take_room(tx):
                raise BacklogFull(_NO_ROOM)
            if (run_id := standing.run_id) is None:
                run_id = self._new_run.id
                sessions.store_run(tx, self._config, replace(self._new_run, created_at=standing.now))
            step = partial(self._take_step, tx, earlier, standing)
            state, call, ended = self._runtime.runs.add_call(tx, run_id, step)
        if ended and finishes_within(ended, _QUICK_SECONDS):
            state = ended.result()
        return view_of(self._tenant, state.call(call.id), state.get)

    def _context_for(self, proposal: Proposal) -> PolicyContext:
        runtime, agent, tool = self._runtime, self._agent, proposal.tool
        key = proposal.idempotency_key and runtime.keys.digest(
            "call key", agent.token_id, proposal.idempotency_key
        )
        context = PolicyContext(
            self._config, runtime.keys, self._new_run, agent.actor, {}, files={}, request_key=key or None
        )
        if gate.check_permission(context, tool):
            return context
        contract = contract_of(runtime, self._config, agent.tenant_id, tool)
        return replace(context, run=self._run_for_hooks(tool), contracts={tool: contract} if contract else {})

    def _run_for_hooks(self, tool: str) -> Run:
        """Return the run with its real id, if any hook will be shown that."""
        if not hooks_for(self._config, self._agent.tenant_id, "call", tool):
            return self._new_run
        with self._runtime.ledger.read(self._agent.tenant_id) as tx:
            return replace(self._new_run, id=self._standing(tx).run_id or self._new_run.id)

    def _request_digest(self) -> str:
        """Digest the request as it came, so that it reads the same after the tool's contract has changed."""
        try:
            arguments: JsonObject | None = read_arguments(self._call.arguments, self._config.limits)
        except BadInput:
            arguments = None
        return self._runtime.keys.digest("call request", self._call.tool, arguments)

    def _standing(self, tx: Transaction) -> token_history.Standing:
        return token_history.standing(tx, self._agent.token_id, self._session_key, self._period)

    def _precedents(self, tx: Transaction) -> list[Call]:
        if not self._may_write_or_ask():
            return []
        secret_tools = [name for name, tool in self._tenant.tools.items() if tool.secret]
        return token_history.precedents(tx, self._agent.token_id, self._period, secret_tools)

    def _may_write_or_ask(self) -> bool:
        """Return False for a refused call and for a read that is plainly allowed, which need no history."""
        if not isinstance(candidate := self._outcome, Candidate):
            return False
        if candidate.write_key or candidate.hook_results:
            return True
        if tallies_for(self._config, self._agent.tenant_id, candidate.tool):
            return True
        return gate.consult_rules(self._context, candidate.tool, candidate.arguments, {}).decision == "ask"

    def _first_call(self, tx: Transaction, earlier: Sequence[Call]) -> Call | None:
        """Return the call that this one is a retry of. A key holds for good, and arguments for the period."""
        if key := self._context.request_key:
            first = token_history.by_request_key(tx, key)
            if first and first.request_digest != self._digest:
                raise Conflict("This idempotency key was already used for a different request.")
            return first
        if not isinstance(candidate := self._outcome, Candidate):
            return None
        twins = (call for call in earlier if candidate.proposal_key in (call.proposal_key, call.original_key))
        return next((call for call in reversed(list(twins)) if _takes_retries(self._tenant, call)), None)

    def _has_spent_its_steps(self, tx: Transaction, standing: token_history.Standing) -> bool:
        most = self._new_run.max_steps
        if standing.most_steps < most:
            return False
        return token_history.steps_taken(tx, self._agent.token_id, self._period) >= most

    def _out_of_steps(self, standing: token_history.Standing) -> CallView:
        """Refuse without storing anything, since the budget is what bounds a token's rows."""
        agent, period = self._agent, format_duration(self._tenant.agents[self._agent.name].period)
        log.info("a token's steps are spent", tenant=agent.tenant_id, agent=agent.name, token=agent.token_id)
        reason = (
            f"The budget is spent: this token has made {self._new_run.max_steps} calls in the last {period} "
            "(budget.max_steps). A new session does not help. Try again later."
        )
        tool = cut(clean_text(self._call.tool), _LONGEST_TOOL_NAME)
        return CallView(id=None, run_id=standing.run_id, tool=tool, status=CallStatus.DENIED, reason=reason)

    def _needs_a_worker(self) -> bool:
        return isinstance(self._outcome, Candidate) and not self._tenant.runs_in_client(self._outcome.tool)

    def _take_room(self, tx: Transaction) -> bool:
        return backlog.take_room(self._runtime.ledger, tx, self._tenant.quotas.backlog)

    def _take_step(
        self, tx: Transaction, earlier: Sequence[Call], standing: token_history.Standing, state: RunState
    ) -> Call:
        if state.run.finished:
            raise NotNow
        context, outcome, tracer = replace(self._context, run=state.run), self._outcome, None
        if (
            self._tenant.fatigue
            and self._may_write_or_ask()
            and slowed_until(tx, self._tenant, state.run.person)
        ):
            outcome = Verdict(CallStatus.DENIED, _FLOODING)
        elif isinstance(outcome, Candidate) and outcome.write_key:
            has_read_secret = any(may_show_a_secret(self._tenant, call) for call in earlier)
            state.expose(secret=has_read_secret or standing.has_fetched_secret)
            tracer = sessions.examine_results(self._runtime.ledger, self._config, state)
            (outcome,) = tracer.traced(context, [outcome])
        state.run.steps, state.run.config_version = state.run.steps + 1, self._config.fingerprint
        call = proposals.store_outside_call(tx, state, context, earlier, self._call, outcome, self._digest)
        if tracer:
            tracer.keep_origins(state, [outcome])
        state.end_step()
        return call


def _takes_retries(tenant: Tenant, call: Call) -> bool:
    """Return whether a retry joins this call. One that reached no tool and no approver is judged anew."""
    if not (call.is_write or call.verdict == "ask"):
        return False
    if call.status.is_open or call.status in (CallStatus.REJECTED, CallStatus.EXPIRED):
        return True
    if tenant.runs_in_client(call.tool):
        return False
    return bool(call.attempts or call.status.has_result or call.approved_digest)
