"""From a file's rows to claims that memory would accept. Nothing here touches the ledger."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from sayso.config.values import milliseconds
from sayso.errors import BadInput
from sayso.jsondata import Json
from sayso_memory import validation
from sayso_memory.import_export.columns import DATE_COLUMNS, NO_SOURCE, Columns, Row
from sayso_memory.import_export.dates import DateReader
from sayso_memory.import_export.jsonlines import json_rows
from sayso_memory.import_export.numbers import MARKS, JsonNumber, settled
from sayso_memory.import_export.options import DecimalMark, Format, Options
from sayso_memory.import_export.problems import BadFile, BadLine, Problems, quoted
from sayso_memory.import_export.table import table_rows
from sayso_memory.import_export.text import TextFile
from sayso_memory.models import Claim, Kind, Origin, Readers
from sayso_memory.rules import Rules

Choice = TypeVar("Choice")

_KINDS = {kind.value: kind for kind in Kind}
_ORIGINS = {origin.value: origin for origin in Origin}
_DECIMALS = {mark.value: mark for mark in DecimalMark}
_TRUTH = {"true": True, "false": False, "yes": True, "no": False, "verdadeiro": True, "falso": False}
_BETWEEN_ROLES = re.compile(r"[\s,;|]+")
_STARTS_AS_JSON = re.compile(r'\{\s*(?:"|\}|$)|\[\s*(?:\{|\]|$)')
_LINES_THAT_SHOW_THE_FORMAT = 2  # a comment or a code fence may come first
_MOST_ROLES_NOTED = 10


@dataclass(frozen=True)
class Destination:
    rules: Rules
    roles: Collection[str]
    """That someone has."""
    person: str
    now: int
    json_depth: int


class ClaimReader:
    def __init__(self, text: TextFile, options: Options, destination: Destination) -> None:
        self._text = text
        self._options = options
        self._to = destination
        self._columns = Columns(options.ignored, has_source=options.source is not None)
        self._format = options.format or _format_of(text)
        self._dates = DateReader(options.date_order, options.zone, self._all_dates)
        self._mark = MARKS[destination.rules.decimal_mark]
        self._observed_at = self._observed_by_option()
        self._claims_confidence = False
        self._unheld_roles: dict[str, int] = {}

    def claims(self) -> Iterator[Claim]:
        """The good ones. At the end of the file, `BadFile` lists the others."""
        problems = Problems()
        try:
            for line, row in self._rows(problems):
                try:
                    claim = self._claim(line, row)
                except BadInput as error:
                    problems.add(line, str(error))
                    continue
                if cause := validation.objection(self._to.rules, claim, self._to.now):
                    problems.add(line, cause)
                elif not problems.count:
                    self._note_roles(line, claim.readers)
                    yield claim
        except BadLine as fault:
            problems.add_last(fault)
        problems.raise_any()

    def notes(self) -> Iterator[str]:
        """What was decided on the reader's behalf."""
        if self._text.is_windows_1252:
            yield "The file is not UTF-8, and was read as Windows-1252. --encoding names another."
        if self._dates.settled:
            yield "Dates were read {}, as line {} shows.".format(*self._dates.settled)
        if self._claims_confidence:
            yield "The file's confidence was passed over: it follows from the source's configuration."
        for role, line in self._unheld_roles.items():
            yield f"Nobody has the role {quoted(role)}, first named on line {line}. Check its spelling."

    def _note_roles(self, line: int, readers: Readers) -> None:
        """A misspelt one would hide its facts without a sign."""
        for role in chain.from_iterable(readers):
            if role not in self._to.roles and len(self._unheld_roles) < _MOST_ROLES_NOTED:
                self._unheld_roles.setdefault(role, line)

    def _rows(self, problems: Problems) -> Iterator[tuple[int, Row]]:
        if self._format is Format.JSONL:
            return json_rows(self._text, self._columns, problems, self._to.json_depth)
        return table_rows(self._text, self._columns, problems)

    def _all_dates(self) -> Iterator[tuple[int, str]]:
        with suppress(BadLine):  # the main reading reports it
            for line, row in self._rows(Problems()):
                yield from ((line, row[name]) for name in DATE_COLUMNS if isinstance(row.get(name), str))

    def _observed_by_option(self) -> int | None:
        if (given := self._options.observed_at) is None:
            return None
        try:
            alone = DateReader(self._options.date_order, self._options.zone, tuple)
            return self._to.now if given == "now" else alone.read(given)
        except BadInput as error:
            raise BadInput(f"--observed-at {error}") from None

    def _claim(self, line: int, row: Row) -> Claim:
        options = self._options
        acl = row.pop("acl", None)
        readers = _readers(acl) or ((options.acl,) if options.acl else ())
        given = {
            name: text
            for name, item in row.items()
            if (text := item.strip() if isinstance(item, str) else _as_text(name, item))
        }
        if not (system := given.get("source", options.source)):
            raise BadInput(NO_SOURCE)
        observed_at = self._observed(given, has_column="observed_at" in row)
        valid_until = self._time(given, "valid_until")
        if valid_until is None and options.valid_for:
            valid_until = observed_at + milliseconds(options.valid_for)
        origin = _choice(given, "origin", _ORIGINS) or Origin.PERSON
        if "confidence" in given and origin is not Origin.PROPOSED:
            self._claims_confidence |= given["confidence"] != self._to.rules.memory.sources.get(system)
        return Claim(
            subject=given.get("subject", ""),
            attribute=given.get("attribute", ""),
            value=self._value(given, row["value"]),
            system=system,
            record=given.get("record", options.record),
            observed_at=observed_at,
            valid_until=valid_until,
            retain_until=self._time(given, "retain_until"),
            kind=_choice(given, "kind", _KINDS) or Kind.SEMANTIC,
            readers=readers,
            public=acl == [],
            purpose=given.get("purpose"),
            untrusted=bool(_choice(given, "untrusted", _TRUTH)),
            origin=origin,
            written_by=self._to.person,
            line=line,
        )

    def _observed(self, given: dict[str, str], *, has_column: bool) -> int:
        if (at := self._time(given, "observed_at")) is not None:
            return at
        if self._observed_at is not None:
            return self._observed_at
        if has_column:  # read as now, this row would supersede every dated one
            raise BadInput("observed_at is empty. Fill it in, or give --observed-at.")
        return self._to.now

    def _time(self, given: dict[str, str], column: str) -> int | None:
        try:
            return self._dates.read(given[column]) if column in given else None
        except BadInput as error:
            raise BadInput(f"{column} {error}") from None

    def _value(self, given: dict[str, str], as_parsed: Json) -> str:
        mark = _choice(given, "decimal", _DECIMALS) or self._options.decimal
        if isinstance(as_parsed, JsonNumber):
            mark = DecimalMark.POINT
        return settled(given.get("value", ""), mark, self._mark)


def _format_of(text: TextFile) -> Format:
    filled = filter(None, map(str.strip, text.lines()))
    first = [line for _, line in zip(range(_LINES_THAT_SHOW_THE_FORMAT), filled, strict=False)]
    if not first:
        raise BadFile("The file is empty.")
    return Format.JSONL if any(map(_STARTS_AS_JSON.match, first)) else Format.CSV


def _as_text(column: str, item: Json) -> str:
    if isinstance(item, bool):
        return str(item).lower()
    if item is None:
        return ""
    raise BadInput(f"{column} is a list or an object. Give it as text, or as one fact for each item.")


def _choice(given: dict[str, str], column: str, choices: Mapping[str, Choice]) -> Choice | None:
    if column not in given:
        return None
    if (choice := choices.get(given[column].lower())) is None:
        raise BadInput(f"{column} {quoted(given[column])} is not one of: {', '.join(choices)}.")
    return choice


def _readers(acl: Json) -> Readers:
    """`a b & c`, or `[["a", "b"], ["c"]]`, admits whoever has role c and either of the others."""
    if acl is None or acl == [] or (isinstance(acl, str) and not acl.strip()):
        return ()
    if isinstance(acl, str):
        return tuple(tuple(filter(None, _BETWEEN_ROLES.split(roles))) for roles in acl.split("&"))
    lists = acl if isinstance(acl, list) and isinstance(acl[0], list) else [acl]
    if not all(isinstance(roles, list) and all(isinstance(role, str) for role in roles) for roles in lists):
        raise BadInput("acl is not a list of roles.")
    return tuple(tuple(map(str.strip, roles)) for roles in lists)  # plain texts, even from a JsonNumber
