"""Imports a file of facts: checks all of it with no transaction open, and only then writes."""

import marshal
import re
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from sayso import redaction
from sayso.config.model import Config
from sayso.config.names import as_configured
from sayso.config.values import milliseconds
from sayso.db.actions import ActionType, record
from sayso.errors import BadInput
from sayso.files.text import BadFile, BadLine, TextFile
from sayso.jsondata import Json
from sayso.runtime import Runtime
from sayso_memory import validation
from sayso_memory.import_export import rows
from sayso_memory.import_export.register import RegisterColumns
from sayso_memory.import_export.values import MARKS, DateReader, DecimalMark, Format, Options, settled
from sayso_memory.models import Claim, Kind, Origin, Readers, Rules
from sayso_memory.service import WriteCounts, write
from sayso_memory.words import topic_of

PART_FACTS = 4000
MOST_AT_ONCE_BESIDE_A_SERVICE = 40_000
"""Writing this many takes well under a lease, and under the 30 s for which other writers wait."""
_PAUSE_FOR_OTHER_WRITERS = 0.15  # seconds; a writer that waits on SQLite tries again every 0.1
_PROGRESS_EVERY = 500

Choice = TypeVar("Choice")

_KINDS = {kind.value: kind for kind in Kind}
_ORIGINS = {origin.value: origin for origin in Origin}
_DECIMALS = {mark.value: mark for mark in DecimalMark}
_TRUTH = {"true": True, "false": False, "yes": True, "no": False, "verdadeiro": True, "falso": False}
_BETWEEN_ROLES = re.compile(r"[\s,;|]+")
_STARTS_AS_JSON = re.compile(r'\{\s*(?:"|\}|$)|\[\s*(?:\{|\]|$)')
_LINES_THAT_SHOW_THE_FORMAT = 2  # a comment or a code fence may come first
_MOST_ROLES_NOTED = 10
_FACTS_PREVIEWED = 5
_ABOUT_ONE_CELL = ("value ", "The value ", "The attribute ")


@dataclass(frozen=True)
class Destination:
    rules: Rules
    roles: Collection[str]
    """The roles that someone in the tenant has."""
    person: str
    now: int
    json_depth: int


class ClaimReader:
    """Turns a file's rows into claims that memory would accept. It does not touch the ledger."""

    def __init__(self, text: TextFile, options: Options, destination: Destination) -> None:
        self._text = text
        self._options = options
        self._destination = destination
        has_source = options.source is not None
        self._columns = (
            rows.Columns(options.ignored, has_source=has_source)
            if options.key is None
            else RegisterColumns(options.key, options.ignored, has_source=has_source)
        )
        self._format = options.format or _format_of(text)
        self._dates = DateReader(options.date_order, options.zone, self._all_dates)
        self._mark = MARKS[destination.rules.decimal_mark]
        self._observed_at = self._observed_by_option()
        self._claims_confidence = False
        self._unheld_roles: dict[str, int] = {}

    def claims(self) -> Iterator[Claim]:
        """Yield the valid claims. At the end of the file, raise `BadFile` with the rows that were not."""
        problems = rows.Problems()
        try:
            for line, row in self._rows(problems):
                try:
                    facts = list(self._columns.facts_in(row))
                except BadInput as error:
                    problems.add(line, str(error))
                else:
                    yield from self._valid_claims(line, facts, problems)
        except BadLine as fault:
            problems.add_last(fault)
        problems.raise_any()

    def _valid_claims(self, line: int, facts: list[rows.Row], problems: rows.Problems) -> Iterator[Claim]:
        rules, causes = self._destination.rules, set()
        for fact in facts:
            try:
                claim = self._claim(line, fact)
                rules.respell(claim)
                cause = validation.objection(rules, claim, self._destination.now)
            except BadInput as error:
                cause = str(error)
            if cause and self._options.key is not None and cause.startswith(_ABOUT_ONE_CELL):
                cause = f"Under {rows.quoted(fact['attribute'])}: {cause}"
            if cause and cause not in causes:  # a register's bad date is one fault, not one for each cell
                causes.add(cause)
                problems.add(line, cause)
            elif not problems.count:
                self._note_roles(line, claim.readers)
                yield claim

    def notes(self) -> Iterator[str]:
        """Yield a notice for each thing that was assumed, such as the order of day and month."""
        yield from self._columns.notes()
        if self._text.is_windows_1252:
            yield "The file is not UTF-8, and was read as Windows-1252. --encoding names another."
        if self._dates.settled:
            yield "Dates were read {}, as line {} shows.".format(*self._dates.settled)
        if self._claims_confidence:
            yield "The file's confidence was passed over: it follows from the source's configuration."
        for role, line in self._unheld_roles.items():
            yield f"Nobody has the role {rows.quoted(role)}, first named on line {line}. Check its spelling."

    def _note_roles(self, line: int, readers: Readers) -> None:
        """Remember roles that nobody has, since a misspelt one would hide its facts without a sign."""
        for role in chain.from_iterable(readers):
            if role not in self._destination.roles and len(self._unheld_roles) < _MOST_ROLES_NOTED:
                self._unheld_roles.setdefault(role, line)

    def _rows(self, problems: rows.Problems) -> Iterator[tuple[int, rows.Row]]:
        if self._format is Format.JSONL:
            return rows.json_rows(self._text, self._columns, problems, self._destination.json_depth)
        return rows.table_rows(self._text, self._columns, problems)

    def _all_dates(self) -> Iterator[tuple[int, str]]:
        with suppress(BadLine):  # the main reading reports it
            for line, row in self._rows(rows.Problems()):
                yield from ((line, row[name]) for name in rows.DATE_COLUMNS if isinstance(row.get(name), str))

    def _observed_by_option(self) -> int | None:
        if (given := self._options.observed_at) is None:
            return None
        try:
            alone = DateReader(self._options.date_order, self._options.zone, tuple)
            return self._destination.now if given == "now" else alone.read(given)
        except BadInput as error:
            raise BadInput(f"--observed-at {error}") from None

    def _claim(self, line: int, row: rows.Row) -> Claim:
        options = self._options
        acl = row.pop("acl", None)
        readers = _readers(acl) or ((options.acl,) if options.acl else ())
        given = {
            name: text
            for name, item in row.items()
            if (text := item.strip() if isinstance(item, str) else _as_text(name, item))
        }
        if not (system := given.get("source", options.source)):
            raise BadInput(rows.NO_SOURCE)
        observed_at = self._observed(given, has_column="observed_at" in row)
        valid_until = self._time(given, "valid_until")
        if valid_until is None and options.valid_for:
            valid_until = observed_at + milliseconds(options.valid_for)
        origin = _choice(given, "origin", _ORIGINS) or Origin.PERSON
        if "confidence" in given and origin is not Origin.PROPOSED:
            sources = self._destination.rules.memory.sources
            configured = sources.get(as_configured(system, sources))
            self._claims_confidence |= given["confidence"] != configured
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
            written_by=self._destination.person,
            line=line,
        )

    def _observed(self, given: dict[str, str], *, has_column: bool) -> int:
        if (at := self._time(given, "observed_at")) is not None:
            return at
        if self._observed_at is not None:
            return self._observed_at
        if has_column:  # read as now, this row would supersede every dated one
            raise BadInput("observed_at is empty. Fill it in, or give --observed-at.")
        return self._destination.now

    def _time(self, given: dict[str, str], column: str) -> int | None:
        try:
            return self._dates.read(given[column]) if column in given else None
        except BadInput as error:
            raise BadInput(f"{column} {error}") from None

    def _value(self, given: dict[str, str], as_parsed: Json) -> str:
        mark = _choice(given, "decimal", _DECIMALS) or self._options.decimal
        if isinstance(as_parsed, rows.JsonNumber):
            mark = DecimalMark.POINT
        return settled(given.get("value", ""), mark, self._mark)


def _format_of(text: TextFile) -> Format:
    filled = filter(None, map(str.strip, text.lines()))
    first = list(islice(filled, _LINES_THAT_SHOW_THE_FORMAT))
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
        raise BadInput(f"{column} {rows.quoted(given[column])} is not one of: {', '.join(choices)}.")
    return choice


def _readers(acl: Json) -> Readers:
    """Parse who may read a fact.

    `a b & c`, or `[["a", "b"], ["c"]]`, admits whoever has role c and either of the others.
    """
    if acl is None or acl == [] or (isinstance(acl, str) and not acl.strip()):
        return ()
    if isinstance(acl, str):
        return tuple(tuple(filter(None, _BETWEEN_ROLES.split(roles))) for roles in acl.split("&"))
    lists = acl if isinstance(acl, list) and isinstance(acl[0], list) else [acl]
    if not all(isinstance(roles, list) and all(isinstance(role, str) for role in roles) for roles in lists):
        raise BadInput("acl is not a list of roles.")
    return tuple(tuple(map(str.strip, roles)) for roles in lists)  # plain texts, even from a JsonNumber


# `marshal` is quick, but takes no enum.
_ENUMS = {"kind": "kind._value_", "origin": "origin._value_"}
_MEMBERS: dict[str, Any] = {member.value: member for member in (*Kind, *Origin)}
_plain_values = attrgetter(*(_ENUMS.get(field.name, field.name) for field in fields(Claim)))

_IN_ORDER = """CREATE TABLE ordered AS
    SELECT (SELECT min(place) FROM claims AS alike WHERE alike.topic = claims.topic) AS first, place
    FROM claims ORDER BY first, place"""
_BODIES = "SELECT first, body FROM ordered CROSS JOIN claims USING (place) ORDER BY ordered.rowid"


class Spool:
    """Keeps checked claims on disk, so that a large file needs no more memory than a small one."""

    def __init__(self, tenant_id: str) -> None:
        self._tenant_id = tenant_id
        # With no name, SQLite keeps it in a temporary file that is unlinked from the start.
        self._store = sqlite3.connect("")
        self.count = 0

    def fill(self, claims: Iterable[Claim]) -> None:
        # A number sorts faster, and two topics that share one are only kept together.
        entries = (
            (place, hash(topic_of(self._tenant_id, claim.subject, claim.attribute)), _packed(claim))
            for place, claim in enumerate(claims)
        )
        self._store.execute("CREATE TABLE claims (place INTEGER PRIMARY KEY, topic INTEGER, body BLOB)")
        self.count = self._store.executemany("INSERT INTO claims VALUES (?, ?, ?)", entries).rowcount
        # Sorted now, so that no transaction of the ledger stands idle while it is done.
        self._store.execute("CREATE INDEX by_topic ON claims (topic)")
        self._store.execute(_IN_ORDER)

    def parts(self, size: int) -> Iterator[Iterator[Claim]]:
        """Yield the claims in parts, in file order, except that a topic's claims all go with its first."""
        for _, part in groupby(self._store.execute(_BODIES), lambda row: row[0] // size):
            yield (_unpacked(body) for _, body in part)

    def close(self) -> None:
        self._store.close()


def _packed(claim: Claim) -> bytes:
    return marshal.dumps(_plain_values(claim))


def _unpacked(body: bytes) -> Claim:
    claim = Claim(*marshal.loads(body))  # noqa: S302 - this process wrote it
    claim.kind, claim.origin = _MEMBERS[claim.kind], _MEMBERS[claim.origin]
    return claim


class Mode(Enum):
    AT_ONCE = auto()
    IN_PARTS = auto()
    DRY_RUN = auto()


@dataclass(frozen=True)
class Watcher:
    progress: Callable[[str, int, int], None]
    """The stage, how much of it is done, and of how much."""
    note: Callable[[str], None]


def import_facts(
    runtime: Runtime,
    tenant_id: str,
    person: str,
    text: TextFile,
    options: Options,
    mode: Mode,
    watcher: Watcher,
) -> WriteCounts:
    """Import a file, and return what changed. Raises `BadFile` before anything is written."""
    config = runtime.config
    redaction.learn(config)
    rules = Rules.of(config, tenant_id)
    options = _with_configured_source(options, rules.memory.sources)
    with runtime.ledger.read(tenant_id) as tx:
        now = tx.now()
    tenant = config.tenants[tenant_id]
    roles = set(chain(*(member.roles for member in tenant.people.values()), tenant.group_roles))
    reader = ClaimReader(text, options, Destination(rules, roles, person, now, config.limits.json_depth))

    first: list[Claim] = []

    def checked() -> Iterator[Claim]:
        for number, claim in enumerate(reader.claims()):
            if number < _FACTS_PREVIEWED:
                first.append(claim)
            if number % _PROGRESS_EVERY == 0:
                watcher.progress("Checking", text.position, text.size)
            yield claim

    with closing(Spool(tenant_id)) as spool:
        spool.fill(checked())
        if not spool.count:
            raise BadFile("The file holds no facts.")
        for note in reader.notes():
            watcher.note(note)
        if mode is Mode.DRY_RUN and options.key is not None:
            shown = (f"  {claim.subject} / {claim.attribute}: {rows.quoted(claim.value)}" for claim in first)
            watcher.note("\n".join(["The first facts would be:", *shown]))
        if mode is Mode.AT_ONCE and spool.count > MOST_AT_ONCE_BESIDE_A_SERVICE:
            _check_service_is_not_blocked(runtime, spool.count, watcher)
        return _write(runtime, config, tenant_id, person, spool, mode, watcher)


def _with_configured_source(options: Options, sources: Collection[str]) -> Options:
    source = options.source and as_configured(options.source, sources)
    if not sources or source not in (None, *sources):
        known = ", ".join(sources) or "none"
        raise BadInput(f"A fact's source must be one of the tenant's `memory.sources`. It has: {known}.")
    return replace(options, source=source)


def _check_service_is_not_blocked(runtime: Runtime, count: int, watcher: Watcher) -> None:
    if not _has_one_writer(runtime):
        watcher.note("The tenant's other writes of facts wait until this ends. --in-parts lets them through.")
        return
    try:
        with FileLock(runtime.settings.data_file("workers.lock"), timeout=0):
            return
    except Timeout:
        raise BadInput(
            f"Sayso is running on this SQLite database, and would stand still while {count:,} facts are "
            f"written. Stop it first, split the file into {MOST_AT_ONCE_BESIDE_A_SERVICE:,} at most, "
            "or give --in-parts. Nothing was imported."
        ) from None


def _write(
    runtime: Runtime, config: Config, tenant_id: str, person: str, spool: Spool, mode: Mode, watcher: Watcher
) -> WriteCounts:
    total, offered, stored = WriteCounts(), 0, 0
    stage = "Comparing" if mode is Mode.DRY_RUN else "Writing"

    def counted(claims: Iterator[Claim]) -> Iterator[Claim]:
        nonlocal offered
        for claim in claims:
            if offered % _PROGRESS_EVERY == 0:
                watcher.progress(stage, offered, spool.count)
            offered += 1
            yield claim

    parts = spool.parts(PART_FACTS)
    try:
        for part in [chain.from_iterable(parts)] if mode is Mode.AT_ONCE else parts:
            if offered and _has_one_writer(runtime):
                time.sleep(_PAUSE_FOR_OTHER_WRITERS)
            with runtime.ledger.write(tenant_id) as tx:
                tally = write(tx, config, counted(part), vetted=True, dry_run=mode is Mode.DRY_RUN)
                if mode is not Mode.DRY_RUN:
                    record(tx, ActionType.FACTS_IMPORTED, by=person, count=offered - stored)
            stored = offered
            total.outcomes += tally.outcomes
            total.expired += tally.expired
            total.conflicts_opened += tally.conflicts_opened
            total.conflicts_closed += tally.conflicts_closed
    finally:
        if mode is Mode.IN_PARTS and 0 < stored < spool.count:
            watcher.note(f"{stored:,} of {spool.count:,} facts were imported. Run it again for the rest.")
    return total


def _has_one_writer(runtime: Runtime) -> bool:
    return runtime.ledger.engine.dialect.name == "sqlite"
