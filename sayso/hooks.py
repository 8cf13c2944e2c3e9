"""Runs the configured Python hooks on a run's question, calls and answer. A hook that fails denies.

Each hook gets its own thread, which is abandoned at its time-out. A thread cannot be stopped, so it
keeps one of its tenant's slots until it returns, and hooks that hang cannot use up the process.
"""

import asyncio
import copy
import inspect
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from time import monotonic

import structlog

from sayso.authoring import Ask, Deny, Flag, HookContext, HookPoint
from sayso.config.model import Config
from sayso.config.rules import Hook
from sayso.config.values import format_duration
from sayso.errors import SetupError
from sayso.jsondata import clean_text, shorten
from sayso.models import Actor, HookResult, Link, Run
from sayso.policy import gate
from sayso.policy.rules import hooks_for, tallies_for
from sayso.redaction import scrub
from sayso.times import finishes_within, on_own_thread
from sayso.usercode import load_function

_LONGEST_REASON = 500

log = structlog.get_logger()


def screen_question(config: Config, run: Run, asker: Actor, question: str) -> list[HookResult]:
    return consult(config, [_context("question", run, asker, question)])[0]


def screen_answer(config: Config, run: Run, asker: Actor, question: str, answer: str) -> list[HookResult]:
    context = replace(_context("answer", run, asker, question), answer=answer)
    # What an investigation finds is not its workflow's answer.
    planners = _planners(run) if run.link is Link.HANDOFF else [run.planner]
    return _consult_as_each_planner(config, [context], planners)[0]


def screen_calls(
    context: gate.PolicyContext, question: str, admitted: Sequence[gate.Candidate | gate.Verdict]
) -> list[gate.Candidate | gate.Verdict]:
    """Run the hooks on each candidate, and return the calls with the hooks' results added."""
    shown = {
        index: candidate
        for index, candidate in enumerate(admitted)
        if isinstance(candidate, gate.Candidate) and _needs_hooks(context, candidate)
    }
    screened = list(admitted)
    if shown:
        common = _context("call", context.run, context.asker, question)
        tools = context.tenant.tools
        contexts = [
            replace(common, tool=call.tool, effect=tools[call.tool].effect, arguments=call.arguments)
            for call in shown.values()
        ]
        results = _consult_as_each_planner(context.config, contexts, _planners(context.run))
        for (index, candidate), hook_results in zip(shown.items(), results, strict=True):
            screened[index] = replace(candidate, hook_results=tuple(hook_results))
    return screened


def _planners(run: Run) -> list[str]:
    """List the run's planner and those that it works for. Hooks, like rules, apply to each of them."""
    return list(dict.fromkeys([run.planner, *(run.mandate["planners"] if run.mandate else ())]))


def _consult_as_each_planner(
    config: Config, contexts: Sequence[HookContext], planners: Sequence[str]
) -> list[list[HookResult]]:
    by_planner = [
        consult(config, [replace(context, agent=name) for context in contexts]) for name in planners
    ]
    return [list(dict.fromkeys(chain(*results))) for results in zip(*by_planner, strict=True)]


def _needs_hooks(context: gate.PolicyContext, candidate: gate.Candidate) -> bool:
    """Return False if no hook covers the call, or the rules are sure to deny it.

    With a running total, the rules' decision is not known until the commit.
    """
    config, tenant_id = context.config, context.run.tenant
    if not hooks_for(config, tenant_id, "call", candidate.tool):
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


class _Slots:
    def __init__(self) -> None:
        self._freed = threading.Condition()
        self._taken: Counter[str] = Counter()

    def take(self, tenant_id: str, most: int, seconds: float) -> bool:
        with self._freed:
            if free := self._freed.wait_for(lambda: self._taken[tenant_id] < most, seconds):
                self._taken[tenant_id] += 1
            return free

    def release(self, tenant_id: str) -> None:
        with self._freed:
            self._taken[tenant_id] -= 1
            self._freed.notify_all()


_slots = _Slots()


def consult(config: Config, contexts: Sequence[HookContext]) -> list[list[HookResult]]:
    """Run the hooks side by side, and return their results for each context. Hold no transaction."""
    began = monotonic()
    waiters = []
    for context in contexts:
        hooks = hooks_for(config, context.tenant, context.on, context.tool)
        waiters.append([_start(config, hook, context, began) for hook in hooks])
    results = [[result for wait in waiting if (result := wait())] for waiting in waiters]
    for context, hook_results in zip(contexts, results, strict=True):
        for result in hook_results:
            if result.failed:
                run = {"tenant": context.tenant, "run_id": context.run_id}
                log.warning("hook_failed", **run, hook=result.hook, cause=result.reason)
    return results


def _seconds_left(hook: Hook, began: float) -> float:
    return began + hook.timeout.total_seconds() - monotonic()


def _start(config: Config, hook: Hook, context: HookContext, began: float) -> Callable[[], HookResult | None]:
    """Start a hook on its own thread, and return a function that waits for its result."""

    def attempt() -> HookResult | None:
        try:
            hook_result = _call(config, hook, context)
        finally:
            _slots.release(context.tenant)
        # It may be collected only after a slower hook, and must not gain time from that.
        return hook_result if _seconds_left(hook, began) >= 0 else _too_slow(hook)

    if not _slots.take(context.tenant, config.limits.running_hooks, _seconds_left(hook, began)):
        cause = "Too many of the tenant's hooks are still running (limits.running_hooks)."
        return lambda: _failure(hook, cause)
    try:
        future = on_own_thread(attempt, "hook")
    except RuntimeError:
        _slots.release(context.tenant)
        return lambda: _failure(hook, "The worker could not start a thread for the hook.")
    return lambda: future.result() if finishes_within(future, _seconds_left(hook, began)) else _too_slow(hook)


def _call(config: Config, hook: Hook, context: HookContext) -> HookResult | None:
    """Call one hook. Only an exception's type and place are reported, as its text may hold a secret."""
    try:
        function = load_function(hook.python, config.folder, context.tenant)
    except SetupError:
        return _failure(hook, "The hook cannot be loaded. `sayso check` says why.")
    try:
        result = function(replace(context, arguments=copy.deepcopy(context.arguments)))
        if inspect.isawaitable(result):
            # Cancelling it at its time-out frees its slot.
            result = asyncio.run(asyncio.wait_for(result, hook.timeout.total_seconds()))
        return _as_hook_result(hook, result)
    except BaseException as error:  # noqa: BLE001 - even sys.exit() in a hook ends only this check
        return _failure(hook, f"The hook raised {type(error).__name__}{_place(error)}.")


def _as_hook_result(hook: Hook, result: object) -> HookResult | None:
    if result is None:
        return None
    if not isinstance(result, Deny | Ask | Flag):
        return _failure(hook, f"The hook returned a {type(result).__name__}, not None, Deny, Ask or Flag.")
    if not isinstance(result.reason, str) or not result.reason.strip():
        return _failure(hook, "The hook's reason is empty, or is not text.")
    reason = shorten(" ".join(scrub(clean_text(result.reason)).split()), _LONGEST_REASON)
    if isinstance(result, Deny):
        return HookResult(hook.name, hook.on, "deny", reason)
    return HookResult(hook.name, hook.on, "ask" if isinstance(result, Ask) else "flag", reason)


def _place(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return "" if frame.filename == __file__ else f" in {frame.name}, line {frame.lineno}"


def _too_slow(hook: Hook) -> HookResult:
    return _failure(hook, f"The hook did not answer within {format_duration(hook.timeout)}.")


def _failure(hook: Hook, cause: str) -> HookResult:
    return HookResult(hook.name, hook.on, "deny", cause, failed=True)
