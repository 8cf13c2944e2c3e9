"""Checks an agent's answer against its schema and against the ledger, before the host accepts it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sayso.config.builtins import SEARCH_MEMORY
from sayso.config.model import Tenant
from sayso.errors import BadInput
from sayso.json_validation import build_validator, faults_of, summarise
from sayso.jsondata import Json, JsonObject, parse, readable
from sayso.models import READ_RESULT, Call, CallStatus, Run, RunState, content_keys

MOST_REFUSED_ANSWERS = 3
HANDOFF_NUMBER = 0
"""Stands for the evidence of the handoff that the run took up."""

# Not after a word, where it is an index.
_MARKS = re.compile(r"(?<!\w)\[(\d{1,9}(?:, ?\d{1,9})*)\]")
_FENCED = re.compile(r"```[a-z]*\n(.*)\n```", re.DOTALL)
_IN_TEXT = "Put the `observation` number of each result that you rely on in brackets, like [1]."
_IN_ENVELOPE = (
    'Reply with only this JSON: {"answer": …, "citations": [1]}. '
    "The citations are the `observation` numbers of the results that you rely on."
)


@dataclass(frozen=True)
class Terms:
    schema: JsonObject | None = None
    cite: bool = False

    @property
    def in_words(self) -> str:
        fits = json.dumps(self.schema, ensure_ascii=False)
        if self.schema is not None and self.cite:
            return f"Your final answer is checked. {_IN_ENVELOPE} `answer` must fit this JSON Schema: {fits}"
        if self.schema is not None:
            return f"Your final answer is checked. Reply with only JSON that fits this JSON Schema: {fits}"
        return f"Your final answer is checked, and must cite its evidence. {_IN_TEXT}" if self.cite else ""


@dataclass(frozen=True)
class Verified:
    text: str
    """For the asker."""
    value: Json = None
    citations: tuple[str, ...] = ()
    """Calls' ids."""


def terms_for(tenant: Tenant, run: Run) -> Terms:
    """Return the schema and citations that the run's answer must have.

    A run that answers for another uses that one's schema, if it has one.
    """
    if run.planner_kind == "workflow":
        return Terms()
    own, mandate = tenant.agents[run.planner].answer, run.mandate
    schema = mandate["answer_schema"] if mandate and mandate["answer_schema"] is not None else own.schema_
    return Terms(schema, own.cite or bool(mandate and mandate["must_cite"]))


def verify(text: str, terms: Terms, state: RunState, max_depth: int) -> Verified:
    """Check an answer against its terms. Raises `BadInput`, with what the planner should correct."""
    if terms.schema is None:
        if not terms.cite:
            return Verified(text)
        text, numbers = _prose_and_numbers(text, max_depth)
        return Verified(text, citations=_citations(numbers, state))
    value = _as_json(text, max_depth)
    citations: tuple[str, ...] = ()
    if terms.cite:
        if not _is_envelope(value):
            raise BadInput(_IN_ENVELOPE)
        value, citations = value["answer"], _citations(value["citations"], state)
    if faults := summarise(faults_of(build_validator(terms.schema).iter_errors(value)), hidden=()):
        raise BadInput(f"It does not fit the schema: {faults}.")
    return Verified(readable(value), value, citations)


def _as_json(text: str, max_depth: int) -> Json:
    fenced = _FENCED.fullmatch(text := text.strip())
    try:
        return parse(fenced[1] if fenced else text, max_depth)
    except BadInput as fault:
        raise BadInput(f"Reply with JSON, and nothing around it. {fault}") from None


def _is_envelope(value: Json) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() == {"answer", "citations"}
        and isinstance(value["citations"], list)
    )


def _prose_and_numbers(text: str, max_depth: int) -> tuple[str, list[Json]]:
    numbers: list[Json] = []
    with suppress(BadInput):
        if _is_envelope(value := _as_json(text, max_depth)):
            text, numbers = readable(value["answer"]), value["citations"]
    if not _MARKS.sub("", text).strip():
        raise BadInput("It says nothing.")
    return text, numbers + [int(digits) for marks in _MARKS.findall(text) for digits in marks.split(",")]


def _citations(numbers: list[Json], state: RunState) -> tuple[str, ...]:
    if not numbers:
        raise BadInput(f"It cites nothing. {_IN_TEXT}")
    return tuple(dict.fromkeys(call_id for number in numbers for call_id in _calls_behind(number, state)))


def _calls_behind(number: Json, state: RunState) -> list[str]:
    if type(number) is not int:
        raise BadInput("Each citation must be an `observation` number.")
    taken = state.get(content_keys.HANDOFF_TAKEN) or {}
    if number == HANDOFF_NUMBER and taken.get("evidence"):
        return [item["call"] for item in taken["evidence"]]
    call = cited_call(state.calls, number, before_step=state.run.steps + 1)
    if call is None or not is_evidence(call):
        raise BadInput(f"It cites [{number}], but no call of this run gave such an observation.")
    return [call.id]


def cited_call(calls: Sequence[Call], number: int, *, before_step: int) -> Call | None:
    """Find the call that a model cites by its `observation` number. It must have run, and been seen."""
    call = calls[number - 1] if 0 < number <= len(calls) else None
    if call is None or call.step >= before_step:
        return None
    # That a system is down is an observation too. A failure with no verdict is the gate's own.
    ran = call.status.has_result or (call.status is CallStatus.FAILED and call.verdict is not None)
    return call if ran else None


def is_evidence(call: Call) -> bool:
    """Return True if the call's result counts as evidence.

    Built-in tools other than these two only repeat what the planner told them.
    """
    return not call.is_built_in or call.tool in (SEARCH_MEMORY, READ_RESULT)
