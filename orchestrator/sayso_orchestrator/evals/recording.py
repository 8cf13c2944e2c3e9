"""Turns a past run into a file of one case, which plays it again without its systems, model or approvers."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from sayso.config.model import Tenant
from sayso.config.values import format_duration
from sayso.db import Transaction, calls, contents, pins, runs
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, canonical, readable, spelled
from sayso.models import Actor, Call, CallStatus, Link, Run, StopReason, content_keys
from sayso.paths import EVERY, split_path
from sayso_orchestrator.evals.transcript import answering_run, calls_of, proposed
from sayso_orchestrator.runs import memory
from sayso_orchestrator.runs.answers import HANDOFF_NUMBER

_BY_CIRCUMSTANCE = (
    StopReason.CANCELLED,
    StopReason.COST_EXCEEDED,
    StopReason.DEADLINE_EXCEEDED,
    StopReason.PROVIDER_BLOCKED,
)
_VERDICTS = {CallStatus.REJECTED: "reject", CallStatus.EXPIRED: "expire"}


@dataclass(frozen=True)
class Recording:
    file: JsonObject
    caveats: list[str]


def runs_of_question(tx: Transaction, run_id: str) -> list[Run]:
    """Return the run that took the question, and those it led to. A person's reply is another question."""
    family = {run.id: run for run in runs.family(tx, runs.get(tx, run_id))}
    first = family[run_id]
    while first.parent_id and first.link != Link.REPLY:
        first = family[first.parent_id]
    chosen = {first.id: first}
    for run in family.values():
        if run.parent_id in chosen and run.link != Link.REPLY:
            chosen[run.id] = run
    return list(chosen.values())


def record(tx: Transaction, tenant: Tenant, family: Sequence[Run], asker: Actor | None) -> Recording:
    """Record a question's runs as a case. `asker` is None if the configuration no longer knows them."""
    if family[0].is_external:
        raise BadInput("That is an outside agent's run. It has no question, so it cannot be played again.")
    if not all(run.has_content for run in family):
        raise BadInput("That run's content has been erased or archived, so it cannot be recorded.")
    if any(not run.finished or run.working_calls or run.waiting_calls for run in family):
        raise BadInput("That run, or one of its calls, has not ended. Record it when it has.")
    recorder, first = _Recorder(tx, tenant, family), family[0]
    case = {
        "name": first.id,
        "question": recorder.content(first.id, content_keys.QUESTION)["text"],
        "person": first.person,
        "facts": list(recorder.facts()),
        "results": list(recorder.results()),
        "approvals": list(recorder.replies()),
        "scripts": recorder.scripts(),
        "extracts": recorder.extracts(),
        "intent": next(recorder.intents(), None),
    }
    case = {key: value for key, value in case.items() if value}
    if first.person not in tenant.people:
        case["roles"] = sorted(asker.roles) if asker else []
    file = {
        "tenant": first.tenant,
        "trials": 1,
        "designs": {"recorded": {"workflow" if first.planner_kind == "workflow" else "agent": first.planner}},
        "criteria": {"min_success": 1},
        "cases": [case | {"expect": recorder.expectation()}],
        "contracts": _contracts(tx, tenant),
    }
    return Recording(file, list(_caveats(tx, family, recorder)))


class _Recorder:
    def __init__(self, tx: Transaction, tenant: Tenant, family: Sequence[Run]) -> None:
        self._tenant = tenant
        self._family = family
        self._stored = {run.id: contents.of_run(tx, run.id) for run in family}
        self._calls = calls_of(tx, family)
        self._host_reads = calls.host_reads_of(tx, list(self._stored))
        # A write that replayed another question's has nothing to replay in a trial, and is made there.
        known, self._originals = {call.id for call in self._calls}, []
        for call in self._calls:
            is_repeat = call.status is CallStatus.REPLAYED and call.leader_id in known
            if not (call.is_built_in or is_repeat):
                self._originals.append(call)
                known.add(call.leader_id or call.id)

    def content(self, run_id: str, name: str) -> Json:
        return self._stored[run_id].get(name)

    def turns(self, run: Run) -> Iterator[JsonObject]:
        keys = map(content_keys.turn, range(1, run.steps + 1))
        return filter(None, (self.content(run.id, key) for key in keys))

    def facts(self) -> Iterator[JsonObject]:
        asked_at = self._family[0].created_at / 1000
        shown = (memory.parse_shown(self.content(run.id, memory.SHOWN)) for run in self._family)
        for fact in {fact.id: fact for facts in shown for fact in facts}.values():
            # A younger one came from the run itself, and will again.
            if (age := asked_at - fact.observed_at.timestamp()) >= 0:
                whole = timedelta(seconds=int(age) + 1)
                yield fact.model_dump(
                    include={"subject", "attribute", "value", "source", "record", "untrusted"},
                    exclude_none=True,
                ) | {"age": format_duration(whole), "valid_for": f"{whole.days + 2}d"}

    def intents(self) -> Iterator[JsonObject]:
        """Yield each run's intent. A failed one lists nothing, so that every write asks again."""
        for run in self._family:
            if stored := self.content(run.id, content_keys.INTENT):
                yield {
                    "writes": [
                        entry for entry in stored["writes"] or () if entry["tool"] in self._tenant.tools
                    ]
                }

    def results(self) -> Iterator[JsonObject]:
        for call in sorted([*self._originals, *self._host_reads], key=lambda call: call.created_at):
            if state := self.content(call.run_id, content_keys.shown_state(call.id)):
                yield {"tool": state["tool"], "result": self._precheck_result(call, state["value"])}
            if call.status.has_result or call.status is CallStatus.FAILED:
                result = self.content(call.run_id, content_keys.outcome(call.id))["result"]
                tool, arguments = self._final(call)
                outcome = {"result": result} if call.status.has_result else {"error": readable(result)}
                yield {"tool": tool, "arguments": arguments if isinstance(arguments, dict) else {}, **outcome}

    def replies(self) -> Iterator[JsonObject]:
        for call in self._calls:
            is_borrowed = call.status is CallStatus.REPLAYED and call in self._originals
            if call.status is not CallStatus.CANCELLED and (
                call.verdict == "ask" or call.grant_id or is_borrowed
            ):
                (tool, first), (_, last) = self._first(call), self._final(call)
                reply = {"verdict": _VERDICTS.get(call.status, "approve"), "tool": tool, "arguments": first}
                if reason := self.content(call.run_id, content_keys.rejection(call.id)):
                    reply["reason"] = reason
                yield reply | ({"edit": last} if last != first and reply["verdict"] == "approve" else {})

    def scripts(self) -> JsonObject:
        scripts: JsonObject = {}
        for run in self._family:
            if run.planner_kind != "workflow" and (steps := list(self._steps(run))):
                scripts.setdefault(run.planner, steps)
        return scripts

    def extracts(self) -> JsonObject:
        extracts: JsonObject = {}
        for run in (run for run in self._family if run.planner_kind == "workflow"):
            memos = (turn["memo"] or {} for turn in self.turns(run))
            values = [json.loads(memo["value"]) for memo in memos if "value" in memo]
            if values or ((workflow := self._tenant.workflows.get(run.planner)) and workflow.model):
                extracts.setdefault(run.planner, values)
        return extracts

    def expectation(self) -> JsonObject:
        last = answering_run(self._family)
        expected: JsonObject = {"stop": str(last.stop_reason)}
        if (value := (self.content(last.id, content_keys.VERIFIED) or {}).get("value")) is not None:
            expected["answer"] = {"value": value}
        elif last.planner_kind == "workflow" and last.stop_reason is StopReason.ACCEPTED:
            # No model would say the same thing twice in the same words.
            expected["answer"] = {"equals": self.content(last.id, content_keys.ANSWER)}
        if made := [self._expected(call) for call in self._calls if call.status is not CallStatus.CANCELLED]:
            expected["calls"] = made
        expected["writes"] = sum(call.is_write and call.status.has_result for call in self._originals)
        return expected

    def _expected(self, call: Call) -> Json:
        tool, arguments = self._final(call)
        if not call.status.has_result:
            return {"tool": tool, "status": str(call.status)}
        return {"tool": tool, "arguments": arguments} if call.is_write and not call.is_built_in else tool

    def _steps(self, run: Run) -> Iterator[JsonObject]:
        for step in range(1, run.steps + 1):
            step_calls = [
                self._first(call) for call in self._calls if (call.run_id, call.step) == (run.id, step)
            ]
            if step_calls:
                yield {"calls": [{"tool": tool, "arguments": arguments} for tool, arguments in step_calls]}
            elif step == run.steps and run.stop_reason is StopReason.ACCEPTED:
                yield {"answer": self._answer(run)}

    def _answer(self, run: Run) -> Json:
        """Return a run's answer in the form that a model would have given it."""
        text = self.content(run.id, content_keys.ANSWER)
        if not (verified := self.content(run.id, content_keys.VERIFIED)):
            return text
        value = text if verified["value"] is None else verified["value"]
        if not verified["citations"]:
            return value if isinstance(value, dict) else spelled(value)
        own = [call.id for call in self._calls if call.run_id == run.id]
        numbers = [
            own.index(call_id) + 1 if call_id in own else HANDOFF_NUMBER for call_id in verified["citations"]
        ]
        return {"answer": value, "citations": list(dict.fromkeys(numbers))}

    def _first(self, call: Call) -> tuple[str, JsonObject | str]:
        """Return a call's tool and arguments as they were before any approver's edit."""
        kept = self.content(call.run_id, content_keys.superseded(content_keys.arguments(call.id), 0))
        return self._final(call) if kept is None else self._without_fixed(call, kept)

    def _final(self, call: Call) -> tuple[str, JsonObject | str]:
        return self._without_fixed(call, self.content(call.run_id, content_keys.arguments(call.id)))

    def _without_fixed(self, call: Call, kept: Json) -> tuple[str, JsonObject | str]:
        if isinstance(kept, dict) and (settings := self._tenant.tools.get(call.tool)):
            kept = {name: value for name, value in kept.items() if name not in settings.fixed}
        return proposed(call, kept)

    def _precheck_result(self, call: Call, state: Json) -> Json:
        """Rebuild a precheck's result. If it has `fields`, the ledger holds only those, by path."""
        settings = self._tenant.tools.get(call.tool)
        if not (settings and settings.precheck and settings.precheck.fields and isinstance(state, dict)):
            return state
        result: JsonObject = {}
        for path, value in state.items():
            if EVERY not in (steps := split_path(path)):
                place = result
                for step in steps[:-1]:
                    place = place.setdefault(step, {})
                place[steps[-1]] = value
        return result


def _contracts(tx: Transaction, tenant: Tenant) -> JsonObject:
    """Return every tool's contract, since another design may call tools that this run did not."""
    pinned = pins.of_tools(tx, tenant, [name for name, tool in tenant.tools.items() if not tool.is_built_in])
    return {
        tool: {"description": pin.contract.description, "parameters": pin.contract.parameters}
        for tool, pin in pinned.items()
        if pin.contract
    }


def _caveats(tx: Transaction, family: Sequence[Run], recorder: _Recorder) -> Iterator[str]:
    if any(run.private or run.secret for run in family):
        yield "The run was private, and the case holds what it saw. Read it before you share it."
    if runs.earlier_in_thread(tx, family[0], 1):
        yield "The run followed others in its thread. A case is one question, so they are left out."
    if any(turn.get("feedback") for run in family for turn in recorder.turns(run)):
        yield "Some of the model's turns were refused whole. They are left out, so a trial may end otherwise."
    if len({(run.planner_kind, run.planner) for run in family}) < len(family):
        yield "An agent had more than one run. A case has one script for it, which is its first run's."
    if len(set(map(canonical, recorder.intents()))) > 1:
        yield "Its runs had different intents. A case has one, which is the first."
    for reason in dict.fromkeys(run.stop_reason for run in family):
        if reason in _BY_CIRCUMSTANCE:
            yield f"It stopped with {reason}, which a trial will not repeat. Mend `expect` and any script."
