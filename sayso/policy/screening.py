"""Puts a run's question, calls and answer to the hooks. This comes before the commit, and is not pure."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from sayso import hooks
from sayso.authoring import HookContext, HookPoint
from sayso.config.model import Config
from sayso.models.event import HookResult
from sayso.models.run import Actor, Run
from sayso.models.states import Link
from sayso.policy import gate
from sayso.policy.gate import Candidate, PolicyContext, Verdict
from sayso.policy.rules import tallies_for


def screen_question(config: Config, run: Run, asker: Actor, question: str) -> list[HookResult]:
    return hooks.consult(config, [_context("question", run, asker, question)])[0]


def screen_answer(config: Config, run: Run, asker: Actor, question: str, answer: str) -> list[HookResult]:
    context = replace(_context("answer", run, asker, question), answer=answer)
    # What an investigation finds is not its workflow's answer.
    return _consult(config, [context], _planners(run) if run.link is Link.HANDOFF else [run.planner])[0]


def screen_calls(
    context: PolicyContext, question: str, admitted: Sequence[Candidate | Verdict]
) -> list[Candidate | Verdict]:
    """The same, with the hooks' remarks on each candidate."""
    shown = {
        place: each
        for place, each in enumerate(admitted)
        if isinstance(each, Candidate) and _needs_hooks(context, each)
    }
    screened = list(admitted)
    if shown:
        common = _context("call", context.run, context.asker, question)
        tools = context.tenant.tools
        contexts = [
            replace(common, tool=each.tool, effect=tools[each.tool].effect, arguments=each.arguments)
            for each in shown.values()
        ]
        heard = _consult(context.config, contexts, _planners(context.run))
        for (place, each), said in zip(shown.items(), heard, strict=True):
            screened[place] = replace(each, remarks=tuple(said))
    return screened


def _planners(run: Run) -> list[str]:
    """Hooks, like rules, hold a run that works for others to what each of them could do."""
    return list(dict.fromkeys([run.planner, *(run.mandate["planners"] if run.mandate else ())]))


def _consult(
    config: Config, contexts: Sequence[HookContext], planners: Sequence[str]
) -> list[list[HookResult]]:
    by_planner = [
        hooks.consult(config, [replace(each, agent=name) for each in contexts]) for name in planners
    ]
    return [list(dict.fromkeys(chain(*said))) for said in zip(*by_planner, strict=True)]


def _needs_hooks(context: PolicyContext, candidate: Candidate) -> bool:
    """A denial by the rules is final, but with a running total it is not known until the commit."""
    config, tenant_id = context.config, context.run.tenant
    if not hooks.configured(config, tenant_id, "call", candidate.tool):
        return False
    if tallies_for(config, tenant_id, candidate.tool):
        return True
    return gate.consult_rules(context, candidate.tool, candidate.arguments, {}).decision != "deny"


def _context(on: HookPoint, run: Run, asker: Actor, question: str) -> HookContext:
    return HookContext(
        on=on,
        tenant=run.tenant,
        person=asker.person,
        roles=asker.roles,
        agent=run.planner,
        run_id=run.id,
        question=question,
    )
