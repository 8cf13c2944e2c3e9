"""Holds a write to an intent: finds an unused entry that it fits, or says what differs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from sayso.config.tools import ANY, TEXT
from sayso.jsondata import Json, JsonObject, canonical
from sayso.messages import translator_in
from sayso.models import Contract
from sayso.paths import EVERY, MISSING, Place, join_path, position, split_path, values_at
from sayso.provenance.intent import Contains, Entry, Free, From, Intent, Is, Wanted, literal, parts_of
from sayso.provenance.links import fold, links_in, scheme_of, spelling, with_scheme
from sayso.provenance.numbers import (
    is_date_or_choice,
    is_prose,
    names_a_quantity,
    number_in,
    typed_factors,
    typed_numbers,
)
from sayso.provenance.taint import Evidence, TrustedResult
from sayso.provenance.tracing import Doubt, Mismatch, MismatchKind, Trace, declared_kind, trace
from sayso.provenance.trusted_values import TrustedValues, leaves, trusted_values_of

_MENTIONS_CENTS = re.compile(r"(?i:(?<![a-z])cent(?:s|avos)|minor.unit|smallest.currency.unit)|Cents")
_NUMERIC_TYPE = re.compile(r'"(?:number|integer)"')


class Observed(NamedTuple):
    """A call that gave a result."""

    arguments: JsonObject
    result: Json


class EarlierWrite(NamedTuple):
    tool: str
    arguments: JsonObject | None
    """None once they have been erased."""
    was_rejected: bool = False
    before_edits: JsonObject | None = None


@dataclass(frozen=True)
class Write:
    tool: str
    arguments: JsonObject
    """With every default filled in."""
    chosen: JsonObject
    """Without the defaults that the planner left out."""
    contract: Contract

    def schema_text(self, at: Place) -> str:
        """Return the name and the schema of the argument that holds this place."""
        return canonical([join_path(at), self.contract.parameters.get("properties", {}).get(at[0])])


class _Fault(NamedTuple):
    at: Place
    mismatch: Mismatch

    @property
    def contradicts(self) -> bool:
        """Whether the value is another than the one that was asked for, and not merely unconfirmed."""
        return self.mismatch.kind in ("differs", "missing")


@dataclass
class IntentCheck:
    evidence: Evidence
    intent: Intent | None
    """None if the request for it failed."""
    observed: Mapping[str, Sequence[Observed]] = field(default_factory=dict)
    """By `From.key`: the host's own read, or the run's writes that have those arguments."""
    earlier: list[EarlierWrite] = field(default_factory=list)
    """The thread's writes, oldest first."""
    _answers: dict[int, Json] = field(default_factory=dict, init=False)
    _trusted: dict[str, TrustedValues] = field(default_factory=dict, init=False)

    def hold(self, write: Write, traced: Trace) -> Trace:
        """Return the write's trace under the intent. Without a doubt, it may run unasked."""
        if self.intent is None:
            return self._doubted(traced, Mismatch("no_intent", write.tool))
        entries = [entry for entry in self.intent.writes if entry.tool == write.tool]
        if not entries:
            return self._doubted(traced, Mismatch("no_entry", write.tool))
        left = self._times_left(entries, write.contract)
        faults = [list(self._faults(entry, write)) for entry in entries]
        best = min(
            range(len(entries)),
            key=lambda at: (*_distance(faults[at]), left[at] < 1, _freedom(entries[at])),
        )
        # The host makes no read for an entry that is used up.
        if left[best] < 1 and all(fault.mismatch.kind == "unconfirmed" for fault in faults[best]):
            return self._doubted(traced, Mismatch("used_up", write.tool))
        if faults[best]:
            return self._doubted(traced, min(faults[best], key=lambda fault: not fault.contradicts).mismatch)
        return self._waived(entries[best], write) if traced.doubt and not self.evidence.is_strict else traced

    def reads_needed(self, write: Write) -> list[From]:
        """List the fields of the entries that this write may yet fit, once the host has read them."""
        entries = [entry for entry in self.intent.writes if entry.tool == write.tool] if self.intent else []
        return [
            wanted
            for entry, left in zip(entries, self._times_left(entries, write.contract), strict=True)
            if left > 0 and all(fault.mismatch.kind == "unconfirmed" for fault in self._faults(entry, write))
            for wanted in entry.fields
        ]

    def _doubted(self, traced: Trace, mismatch: Mismatch) -> Trace:
        say = translator_in(self.evidence.tenant.language)
        doubt = Doubt("intent", say("doubt_intent"))
        # The entry's literals might have answered a doubt on a value that the asker did type.
        is_typed = all(origin.vouched or self._is_typed(origin.value) for origin in traced.origins)
        has_own_cause = traced.doubt and (traced.doubt.cause == "secret" or not is_typed)
        return replace(traced, doubt=traced.doubt if has_own_cause else doubt, mismatch=mismatch)

    def _waived(self, entry: Entry, write: Write) -> Trace:
        """Trace the write again, with the entry's typed literals and the host's reads as evidence."""
        evidence, parts = self.evidence, list(parts_of(entry.wanted))
        typed = {
            spelling(part.value) for part in parts if isinstance(part, Is) and self._is_typed(part.value)
        }
        reads = [
            TrustedResult(wanted.tool, self._trusted_values(wanted))
            for wanted in entry.fields
            if self._answer(wanted) is not MISSING
        ]
        evidence = replace(
            evidence,
            # A question implies a quantity of 1, but not an id of 1.
            captured={*evidence.captured, *(typed if evidence.is_typed("1") else typed - {"1"})},
            trusted_results=[*evidence.trusted_results, *reads],
        )
        traced = trace(evidence, write.tool, write.contract, write.arguments)
        is_all_typed = parts and all(isinstance(part, Is) and spelling(part.value) in typed for part in parts)
        is_waived = traced.doubt and traced.doubt.cause == "untargeted" and is_all_typed
        return replace(traced, doubt=None) if is_waived else traced

    def _times_left(self, entries: Sequence[Entry], contract: Contract) -> list[int]:
        """Let each earlier write use up the entry that is closest to it, unless it had another target."""
        left = [entry.times for entry in entries]
        for past in self.earlier:
            # An approver may have edited it away from one entry, and onto another.
            versions = [past, past._replace(arguments=past.before_edits)] if past.before_edits else [past]
            for at in {self._closest(entries, left, version, contract) for version in versions}:
                if at is not None:
                    left[at] -= 1
        return left

    def _closest(
        self, entries: Sequence[Entry], left: Sequence[int], past: EarlierWrite, contract: Contract
    ) -> int | None:
        # A repeat of an entry that is used up must not spend one that it fits less well.
        ranks = {
            at: (*distance, left[at] < 1, _freedom(entry))
            for at, entry in enumerate(entries)
            if entry.tool == past.tool
            and (distance := self._distance_from(entry, past, contract)) is not None
        }
        return min(ranks, key=ranks.__getitem__, default=None)

    def _distance_from(self, entry: Entry, past: EarlierWrite, contract: Contract) -> tuple[int, int] | None:
        if past.arguments is None:
            return 0, 0
        faults = list(self._faults(entry, Write(past.tool, past.arguments, past.arguments, contract)))
        settings = self.evidence.tenant.tools[past.tool]
        for at, mismatch in faults:
            # A field may have changed since, and an approver may have allowed another amount.
            kind = declared_kind(settings, at)
            is_target = kind not in (TEXT, ANY) and (kind is not None or number_in(mismatch.wanted) is None)
            is_another = past.was_rejected or (is_target and not _overlap(mismatch.wanted, mismatch.given))
            if mismatch.kind == "differs" and not mismatch.source and is_another:
                return None
        return _distance(faults)

    # Comparing

    def _faults(self, entry: Entry, write: Write) -> Iterator[_Fault]:
        fixed = self.evidence.tenant.tools[write.tool].fixed
        properties = write.contract.parameters.get("properties", {})
        for name in {**entry.wanted, **write.arguments}:
            value, schema = write.arguments.get(name, MISSING), properties.get(name)
            default = schema.get("default", MISSING) if isinstance(schema, dict) else MISSING
            is_default = (
                value is not MISSING and default is not MISSING and canonical(value) == canonical(default)
            )
            wanted = entry.wanted.get(name)
            if name not in fixed and not (is_default and wanted in (None, Is(value))):
                yield from self._compare(write, wanted, value, (name,))

    def _compare(self, write: Write, wanted: Wanted | None, value: Json, at: Place) -> Iterator[_Fault]:
        def fault(kind: MismatchKind) -> _Fault:
            parts = [] if wanted is None else list(parts_of(wanted))
            sources = (part.source if isinstance(part, Is) else part for part in parts)
            source = next((f"{one.tool}: {one.field}" for one in sources if isinstance(one, From)), None)
            given = None if value is MISSING else value
            return _Fault(at, Mismatch(kind, write.tool, join_path(at), self._shown(wanted), given, source))

        if isinstance(wanted, From):
            if (answer := self._answer(wanted)) is MISSING:
                yield fault("unconfirmed")
            else:
                yield from self._compare(write, literal(answer, wanted), value, at)
        elif wanted is None:
            if _is_chosen(write, at):
                yield fault("not_given")
        elif isinstance(wanted, Free):
            if not self._may_be_free(write, value, at):
                yield fault("not_given")
        elif value is MISSING or value is None:
            if any(part not in (Free(), Is(None)) for part in parts_of(wanted)):
                yield fault("missing")
        else:
            found = self._compare_given(write, wanted, value, at)
            yield from [fault(found)] if isinstance(found, str) else found

    def _compare_given(
        self, write: Write, wanted: Is | list[Wanted] | dict[str, Wanted], value: Json, at: Place
    ) -> MismatchKind | list[_Fault]:
        """Compare a value that is present. Return the kind of its own fault, or its members' faults."""
        if isinstance(value, list):
            return self._compare_list(write, wanted if isinstance(wanted, list) else [wanted], value, at)
        if isinstance(wanted, list) and len(wanted) == 1:
            return list(self._compare(write, wanted[0], value, at))
        if isinstance(wanted, dict) and isinstance(value, dict):
            return [
                fault
                for name in {**wanted, **value}
                for fault in self._compare(write, wanted.get(name), value.get(name, MISSING), (*at, name))
            ]
        if not isinstance(wanted, Is):
            return "differs"
        kind, number = declared_kind(self.evidence.tenant.tools[write.tool], at), number_in(wanted.value)
        is_same_amount = kind == ANY and number is not None and number == number_in(value)
        if not (is_same_amount or is_same(wanted.value, value, ignoring_case=kind is not None)):
            return "differs"
        if number is None or wanted.source or abs(number) in self._typed_numbers:
            return []
        is_in_cents = (
            _MENTIONS_CENTS.search(write.schema_text(at)) and abs(number) / 100 in self._typed_numbers
        )
        return [] if is_in_cents else "not_given"

    def _compare_list(
        self, write: Write, wanted: list[Wanted], values: list[Json], at: Place
    ) -> MismatchKind | list[_Fault]:
        members: list[Wanted] = []
        for member in wanted:
            if not isinstance(member, From):
                members.append(member)
            elif (answer := self._answer(member)) is not MISSING:
                members += [
                    literal(one, member) for one in (answer if isinstance(answer, list) else [answer])
                ]
            else:
                return list(self._compare(write, member, values, at))
        if len(members) != len(values):
            return "differs"
        # Recipients and an order's lines are sets. The order of other values may mean something.
        kind = declared_kind(self.evidence.tenant.tools[write.tool], (*at, 0))
        is_set = kind not in (None, TEXT, ANY) or all(isinstance(value, dict) for value in values)
        unmatched, faults = dict(enumerate(values)), []
        for index, member in sorted(enumerate(members), key=lambda pair: _freedom(pair[1])):
            tried: dict[int, list[_Fault]] = {}
            for place in unmatched if is_set else [index]:
                tried[place] = list(self._compare(write, member, values[place], (*at, place)))
                if not tried[place]:
                    break
            place = min(tried, key=lambda place: _distance(tried[place]))
            faults += tried[place]
            del unmatched[place]
        return faults

    def _may_be_free(self, write: Write, value: Json, at: Place) -> bool:
        """Whether this is text that is no target. A target or a number that is left out may mean "all"."""
        settings = self.evidence.tenant.tools[write.tool]
        given = [] if value is MISSING else [leaf for leaf in leaves(value, at) if _is_chosen(write, leaf[0])]
        for place, text in given or [(at, "")]:
            kind, name = (
                declared_kind(settings, place),
                next(step for step in place[::-1] if isinstance(step, str)),
            )
            if kind not in (TEXT, ANY) or not isinstance(text, str):
                return False
            if kind == ANY and (
                names_a_quantity(name) or (not given and _NUMERIC_TYPE.search(write.schema_text(at)))
            ):
                return False
            if not (is_prose(text) if kind == TEXT else is_date_or_choice(text)):
                return False
        return True

    def _shown(self, wanted: Wanted | None) -> Json:
        """Write what was asked for as plain data. A restricted tool's result is left out."""
        if isinstance(wanted, list):
            return list(map(self._shown, wanted))
        if isinstance(wanted, dict):
            return {name: self._shown(member) for name, member in wanted.items()}
        if not isinstance(wanted, Is) or (
            wanted.source and self.evidence.tenant.is_confidential(wanted.source.tool)
        ):
            return "…"
        return wanted.value

    # Fields

    def _answer(self, wanted: From) -> Json:
        """Return the field's one trusted value, or `MISSING`. Each is found once, as results may be long."""
        if id(wanted) not in self._answers:
            self._answers[id(wanted)] = self._find_answer(wanted)
        return self._answers[id(wanted)]

    def _find_answer(self, wanted: From) -> Json:
        calls = self.observed.get(wanted.key, ())
        if len(calls) != 1:
            return MISSING
        path, answers = _values_of(wanted, calls[0].result)
        if wanted.link:
            answers = [link for text in answers if isinstance(text, str) for link in links_in(text)]
        if not answers or MISSING in answers or len(set(map(canonical, answers))) != 1:
            return MISSING
        trusted = self._trusted_values(wanted)
        values = {value for listed in (path, f"{path}.{EVERY}") for value in trusted.get(listed, ())}
        answer = answers[0]
        members = answer if isinstance(answer, list) else [answer]
        if not members or not all(with_scheme(member) in values for member in members):
            return MISSING
        if wanted.times == 1 and not wanted.plus:
            return answer
        is_typed = wanted.times in typed_factors(self._typed) and abs(wanted.plus) in {
            0,
            *self._typed_numbers,
        }
        if (number := number_in(answer)) is None or not is_typed:
            return MISSING
        result = number * wanted.times + wanted.plus
        return int(result) if result == int(result) else float(result)

    def _trusted_values(self, wanted: From) -> TrustedValues:
        if wanted.key not in self._trusted:
            (call,) = self.observed[wanted.key]
            self._trusted[wanted.key] = trusted_values_of(self.evidence.tenant, wanted.tool, *call)
        return self._trusted[wanted.key]

    # What the asker typed

    def _is_typed(self, value: Json) -> bool:
        if (number := number_in(value)) is not None:
            return abs(number) in self._typed_numbers
        return isinstance(value, str) and bool(value.strip()) and _has_words(self._typed, value)

    @cached_property
    def _typed(self) -> str:
        return fold("\n".join(self.evidence.typed))

    @cached_property
    def _typed_numbers(self) -> set[Decimal]:
        return typed_numbers(self._typed)


def is_same(wanted: Json, value: Json, *, ignoring_case: bool = True) -> bool:
    """Compare single values. 80 is "80.00", but the text "007" is not "7"."""
    if isinstance(wanted, str) and isinstance(value, str):
        if not ignoring_case:
            return wanted == value
        return spelling(wanted) == spelling(value) and scheme_of(wanted) in ("", scheme_of(value))
    if (number := number_in(wanted)) is not None:
        return number == number_in(value)
    return canonical(wanted) == canonical(value)


def _values_of(wanted: From, result: Json) -> tuple[str, list[Json]]:
    """Return a field's path as `trusted` spells it, and its value in each record that `where` picks."""
    # An outsider may decide which record comes first, so a position stands for all of them.
    steps = [EVERY if position(step) is not None else step for step in split_path(wanted.field)]
    if isinstance(result, list) and steps[0] != EVERY:
        steps.insert(0, EVERY)
    # In a list of plain values, each value is a record.
    in_records = steps if join_path(steps) in wanted.where else steps[:-1]
    depth = max((at + 1 for at, step in enumerate(in_records) if step == EVERY), default=0)
    prefix, rest = join_path(steps[:depth]), join_path(steps[depth:])
    records = values_at(result, prefix) if prefix else [result]
    for path, value in wanted.where.items():
        inner = "" if path == prefix else path.removeprefix(f"{prefix}.")
        records = [record for record in records if any(_picks(value, found) for found in _at(record, inner))]
    return join_path(steps), [value for record in records for value in _at(record, rest)]


def _at(record: Json, path: str) -> list[Json]:
    return values_at(record, path) if path else [record]


def _picks(wanted: Contains | Json, found: Json) -> bool:
    if isinstance(wanted, Contains):
        return isinstance(found, str) and _has_words(fold(found), wanted.words)
    return is_same(wanted, found)


def _has_words(folded: str, words: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(spelling(words))}(?![^\W_])", folded))


def _is_chosen(write: Write, at: Place) -> bool:
    value = write.chosen
    for step in at:
        if isinstance(value, dict) and step not in value:
            return False
        value = value[step]
    return True


def _overlap(first: Json, second: Json) -> bool:
    """Whether two targets may be one, spelt at different lengths, as "F-31" and "invoice F31" are."""
    letters = ("".join(filter(str.isalnum, spelling(value))) for value in (first, second))
    shorter, longer = sorted(letters, key=len)
    return shorter in longer


def _distance(faults: Sequence[_Fault]) -> tuple[int, int]:
    return sum(fault.contradicts for fault in faults), len(faults)


def _freedom(wanted: Entry | Wanted) -> int:
    parts = parts_of(wanted.wanted if isinstance(wanted, Entry) else wanted)
    return sum(isinstance(part, Free) for part in parts)
