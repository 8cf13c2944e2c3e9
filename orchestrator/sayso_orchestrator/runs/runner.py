"""The task that takes one step: read the run, ask its planner, and store what it proposed.

No connection is held while the planner thinks.
"""

from collections.abc import Callable
from functools import partial

from sayso.db import hook_results, jobs
from sayso.models import content_keys
from sayso.models.actor import Actor
from sayso.models.call import HANDOFF
from sayso.models.contract import Contract
from sayso.models.job import Lease
from sayso.models.states import StopReason
from sayso.policy.arguments import offered
from sayso.policy.gate import PolicyContext
from sayso.runtime import Runtime
from sayso.threads import on_own_thread
from sayso.times import moment
from sayso.tracing import spans
from sayso_memory.uses import FactErased
from sayso_orchestrator.planners.base import Calls, PlannerInput, Proposal, ProposedCall, Stop
from sayso_orchestrator.planners.factory import planner_for
from sayso_orchestrator.runs import briefs
from sayso_orchestrator.runs.acting import act_on
from sayso_orchestrator.runs.answers import terms_for
from sayso_orchestrator.runs.budget import DailySpendReached
from sayso_orchestrator.runs.handoffs import naming_targets
from sayso_orchestrator.runs.memory.recalling import RECALLED
from sayso_orchestrator.runs.preflight import ready_asker
from sayso_orchestrator.runs.step import Step

_ERASURE_SECONDS = 0.25


def take_step(runtime: Runtime, call_in_place: Callable[[Lease], None], lease: Lease) -> None:
    try:
        step = Step(runtime, lease)
        with spans.timed(spans.Span("step", {"sayso.step": step.run.steps + 1})):
            inline_calls = _take(step)
    except FactErased:
        # Nothing was stored. Once the erasure is through, the step starts again without that fact.
        with runtime.ledger.write(lease.tenant_id) as tx:
            jobs.defer(tx, lease, _ERASURE_SECONDS)
        return
    for its_lease in inline_calls[1:]:
        on_own_thread(partial(call_in_place, its_lease), "inline-call")
    for its_lease in inline_calls[:1]:
        call_in_place(its_lease)


def _take(step: Step) -> list[Lease]:
    if (asker := ready_asker(step)) is None:
        return []
    context, name = _policy_context(step, asker), content_keys.held_proposal(step.run.steps + 1)
    if held := step.history.stored.get(name):
        proposal: Proposal = Calls([ProposedCall(**call) for call in held["calls"]], held["memo"])
    else:
        proposal = _ask_planner(step, context)
    if isinstance(proposal, Calls) and (wait := _wait_for_configuration(step, proposal)):
        with step.committing() as change:
            if not held:
                change.keep(name, {"calls": [vars(call) for call in proposal.calls], "memo": proposal.memo})
            change.park_step(step.lease, wait, None)
        return []
    return act_on(step, context, proposal)


def _wait_for_configuration(step: Step, proposal: Calls) -> float:
    """Return how long a step's writes must wait for a newer file. Only a step can put them to its hooks."""
    tools = [step.tenant.tools.get(call.tool) for call in proposal.calls]
    has_writes = any(tool and tool.effect != "read" for tool in tools)
    return step.runtime.live_config.write_delay(step.config) if has_writes else 0


def _policy_context(step: Step, asker: Actor) -> PolicyContext:
    contracts = {tool: pin.contract for tool, pin in step.pins.items() if pin.contract and not pin.offered}
    stored = (
        step.history.stored.get(name)
        for name in (content_keys.HOOKS_ON_QUESTION, content_keys.HOOKS_ON_THREAD)
    )
    said = [*(remark for each in stored for remark in hook_results.parse(each)), *step.earlier.remarks]
    return PolicyContext(step.config, step.runtime.keys, step.run, asker, contracts, said)


def _on_offer(step: Step, context: PolicyContext) -> dict[str, Contract]:
    tools = {tool: offered(contract, step.tenant.tools[tool]) for tool, contract in context.contracts.items()}
    if HANDOFF in tools and step.tenant.tools[HANDOFF].is_built_in:
        tools[HANDOFF] = naming_targets(tools[HANDOFF], step.tenant, step.run)
    return tools


def _ask_planner(step: Step, context: PolicyContext) -> Proposal:
    run = step.run
    planner_input = PlannerInput(
        question=briefs.OWN_QUESTION if run.mandate else step.question,
        handed_over=briefs.for_planner(step.history),
        answer_terms=terms_for(step.tenant, run).in_words,
        arguments=step.history.stored[content_keys.QUESTION]["arguments"],
        person=run.person,
        started_at=moment(run.created_at),
        tools=_on_offer(step, context),
        seconds_left=step.seconds_left,
        turns=step.history.turns,
        earlier=step.earlier.exchanges,
        recalled=step.history.stored.get(RECALLED, ""),
        cache={},
        attempt=step.lease.retries + 1,
    )
    planner = planner_for(step.config, run.tenant, run.planner_kind, run.planner)
    try:
        return planner.propose(planner_input, step.meter)
    except DailySpendReached as limit:
        return Stop(StopReason.COST_EXCEEDED, str(limit))
