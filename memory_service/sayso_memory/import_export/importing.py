"""Importing a file: check all of it with no transaction open, and only then write."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain

from filelock import FileLock, Timeout

from sayso import redaction
from sayso.config.model import Config, Tenant
from sayso.db.actions import ActionType, record
from sayso.errors import BadInput
from sayso.runtime import Runtime
from sayso_memory.import_export.options import Options
from sayso_memory.import_export.problems import BadFile
from sayso_memory.import_export.reading import ClaimReader, Destination
from sayso_memory.import_export.spool import Spool
from sayso_memory.import_export.text import TextFile
from sayso_memory.models import Claim
from sayso_memory.rules import Rules
from sayso_memory.service import Tally, write

PART_LINES = 4000
MOST_AT_ONCE_BESIDE_A_SERVICE = 40_000
"""Writing this many takes well under a lease, and under the 30 s for which other writers wait."""
_TURN_FOR_OTHERS = 0.15  # seconds. A writer that waits on SQLite tries again every tenth of one.
_TELL_EVERY = 500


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
) -> Tally:
    """Raises `BadFile` before anything is written."""
    config = runtime.config
    redaction.learn(config)
    rules = Rules.of(config, tenant_id)
    if not rules.memory.sources or options.source not in (None, *rules.memory.sources):
        known = ", ".join(rules.memory.sources) or "none"
        raise BadInput(f"A fact's source must be one of the tenant's `memory.sources`. It has: {known}.")
    with runtime.ledger.read(tenant_id) as tx:
        now = tx.now()
    roles = _roles_held(config.tenants[tenant_id])
    reader = ClaimReader(text, options, Destination(rules, roles, person, now, config.limits.json_depth))

    def checked() -> Iterator[Claim]:
        for number, claim in enumerate(reader.claims()):
            if number % _TELL_EVERY == 0:
                watcher.progress("Checking", text.position, text.size)
            yield claim

    with closing(Spool(tenant_id)) as spool:
        spool.fill(checked())
        if not spool.count:
            raise BadFile("The file holds no facts.")
        for note in reader.notes():
            watcher.note(note)
        if mode is Mode.AT_ONCE and spool.count > MOST_AT_ONCE_BESIDE_A_SERVICE:
            _consider_the_service(runtime, spool.count, watcher)
        return _write(runtime, config, tenant_id, person, spool, mode, watcher)


def _roles_held(tenant: Tenant) -> set[str]:
    return set(chain(*(person.roles for person in tenant.people.values()), *tenant.user_groups.values()))


def _consider_the_service(runtime: Runtime, count: int, watcher: Watcher) -> None:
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
) -> Tally:
    total, offered, stored = Tally(), 0, 0
    stage = "Comparing" if mode is Mode.DRY_RUN else "Writing"

    def counted(claims: Iterator[Claim]) -> Iterator[Claim]:
        nonlocal offered
        for claim in claims:
            if offered % _TELL_EVERY == 0:
                watcher.progress(stage, offered, spool.count)
            offered += 1
            yield claim

    parts = spool.parts(PART_LINES)
    try:
        for part in [chain.from_iterable(parts)] if mode is Mode.AT_ONCE else parts:
            if offered and _has_one_writer(runtime):
                time.sleep(_TURN_FOR_OTHERS)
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
