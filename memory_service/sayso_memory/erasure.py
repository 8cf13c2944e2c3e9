"""Erases facts and every copy that Sayso holds, and records which runs used a fact so that it can.

A model's history cannot be edited, and may paraphrase. So a run that used a fact loses all of its content,
and so do the runs that were given its answer or one of its results.

An erasure takes three steps, so that it never holds one run's lock while it waits for another's:

1. The facts are checked against the preview, and marked. From that commit nobody can read them, and no
   run can record a use of them.
2. Each run that they reached is stopped and erased.
3. The facts are deleted, and SQLite's files are rewritten.

The first commit also schedules a job, which finishes the erasure if this process dies.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass

import sqlalchemy as sa
import structlog
from pydantic import BaseModel, Field

from sayso.audit.retention import erase_content
from sayso.config.model import Config
from sayso.db import Transaction, calls, jobs, outbox, run_store, runs, scope, tables
from sayso.db.actions import ActionType, record
from sayso.errors import Conflict, NotFound, NotNow
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.messages import translator_for
from sayso.models import CallStatus, Run, RunState, Task
from sayso.runtime import Runtime
from sayso.slack.notices import body_of
from sayso_memory import conflicts, store
from sayso_memory.models import ChangedSinceShown, Ending, Fact, Origin, Reader, Rules, digest_of
from sayso_memory.tables import fact_uses, facts
from sayso_memory.views import FactView, views_of

log = structlog.get_logger()

Choice = Callable[[Transaction, Rules], Sequence[Fact]]
"""Picks the facts to erase."""

StopRun = Callable[[Transaction, RunState, Config], None]
"""Cancels an unfinished run. The orchestrator supplies it."""

AT_ONCE = 2000
TAKE_OVER_AFTER_MS = 60_000
_MOST_SHOWN = 100
_run, _call = tables.runs.c, tables.calls.c
_MARKED = scope.select(facts, facts.c.id).where(sa.text("ending = 'erasing'")).limit(AT_ONCE)
_IDS = sa.bindparam("ids", type_=sa.Text, expanding=True)
_LOCK = scope.select(facts, facts.c.id).where(facts.c.id.in_(_IDS)).with_for_update()
_ERASED = scope.select(tables.runs, _run.id).where(_run.id.in_(_IDS), _run.erased_at.is_not(None))
_ABOUT_TO_BE = (
    scope.select(fact_uses, fact_uses.c.id)
    .join(facts, facts.c.id == fact_uses.c.fact_id)
    .where(fact_uses.c.id.in_(_IDS), facts.c.ending == Ending.ERASING.value)
)

# A run's `erased_at` is read before its commit, so a question just after it may still have seen the answer.
_COMMIT_MS = 2000
_LATER_IN_THREAD = scope.select(tables.runs, _run.id).where(
    _run.thread == sa.bindparam("in_thread"),
    sa.tuple_(_run.position, _run.created_at)
    >= sa.tuple_(sa.bindparam("place"), sa.bindparam("since", type_=sa.BigInteger)),
    _run.planner_kind != "workflow",
)
_LATER_UNTIL = _LATER_IN_THREAD.where(_run.created_at <= sa.bindparam("until"))
_REPLAYING = scope.select(tables.calls, _call.run_id).where(
    _call.leader_id.in_(_IDS), _call.status == CallStatus.REPLAYED
)
_DRILLS = scope.select(tables.runs, _run.id).where(_run.drill_of == sa.bindparam("source"))
_COPYING = scope.mark(sa.union(_REPLAYING, _DRILLS))


class Erasure(BaseModel):
    dry_run: bool
    digest: str = Field(
        "", description="Of the facts and runs. Send a dry run's with the erasure, to erase no others."
    )
    facts: int = Field(0, description="With earlier versions, and with those that the caller may not read.")
    conflicts: int = 0
    runs: list[str] = Field([], description="Those that lose all of their content.")
    cancelled_runs: list[str] = Field([], description="Those of them that had not finished.")
    shown: list[FactView] = Field([], description="In a dry run: up to 100 facts that the caller may read.")


def of_fact(fact_id: str) -> Choice:
    """Choose a fact, its source's earlier versions, and that source's or any agent's repeats of it."""

    def choose(tx: Transaction, rules: Rules) -> list[Fact]:
        if not (found := store.select(tx, "id", [fact_id], "TRUE")):
            raise NotFound("There is no such fact.")
        fact = found[0]

        def goes_too(other: Fact) -> bool:
            if other.system != fact.system:
                return other.origin is Origin.PROPOSED and rules.agree(other, fact)
            is_earlier = other.ending is not None and other.observed_at <= fact.observed_at
            return rules.agree(other, fact) or (is_earlier and not rules.is_many_valued(fact))

        return list(filter(goes_too, store.select(tx, "topic", [fact.topic], "TRUE")))

    return choose


def of_subject(subject: str) -> Choice:
    def choose(tx: Transaction, _rules: Rules) -> list[Fact]:
        rows = tx.run(scope.select(facts).where(store.is_about(tx.tenant_id, subject)))
        return [store.fact_from(**row) for row in rows.mappings()]

    return choose


@dataclass(frozen=True)
class Eraser:
    runtime: Runtime
    tenant_id: str
    stop_run: StopRun

    def preview(self, choose: Choice, reader: Reader) -> Erasure:
        with self.runtime.ledger.read(self.tenant_id) as tx:
            chosen = choose(tx, reader.rules)
            readable = [fact for fact in filter(reader.may_read, chosen) if fact.ending is not Ending.ERASING]
            shown = views_of(tx, reader, readable[:_MOST_SHOWN])
            ids = [fact.id for fact in chosen]
            holding = store.look_up(tx, "conflict_id", "conflict_facts", "fact_id", ids)
            reached, digest = _reach(tx, ids)
        return Erasure(
            dry_run=True,
            digest=digest,
            facts=len(chosen),
            conflicts=len(holding),
            runs=[run.id for run in reached],
            cancelled_runs=[run.id for run in reached if not run.finished],
            shown=shown,
        )

    def erase(self, *choices: Choice, by: str, digest: str | None = None) -> Erasure:
        """Erase what is chosen. Each choice is marked in a transaction of its own.

        With a preview's `digest`, raise `ChangedSinceShown` unless it would erase what that preview showed.
        """
        erasure_id, report, reached = new_id("erasure"), Erasure(dry_run=False), list[Run]()
        ids = [
            fact_id for choose in choices for fact_id in self._mark(choose, erasure_id, report, by, digest)
        ]
        if ids and self.finish(reached.append):
            with self.runtime.ledger.write(self.tenant_id) as tx:
                jobs.remove(tx, Task.SWEEP_MEMORY, erasure_id)
        report.facts, report.digest = len(ids), digest_of({*ids, *(run.id for run in reached)})
        report.runs = [run.id for run in reached if not run.erased_at]
        report.cancelled_runs = [run.id for run in reached if not run.finished]
        return report

    def _mark(
        self, choose: Choice, erasure_id: str, report: Erasure, by: str, digest: str | None
    ) -> list[str]:
        """Do step 1, and return the facts' ids. `erasure_id` names the sweep that would take over."""
        config = self.runtime.config
        rules, say = Rules.of(config, self.tenant_id), translator_for(config, self.tenant_id)
        with self.runtime.ledger.write(self.tenant_id) as tx:
            store.lock(tx)
            chosen, edits = choose(tx, rules), store.Edits(tx, tx.now())
            ids, topics = [fact.id for fact in chosen], {fact.topic for fact in chosen}
            for start in range(0, len(ids), AT_ONCE):
                tx.run(_LOCK, ids=ids[start : start + AT_ONCE])  # waits for any run that is recording a use
            if digest is not None and digest != _reach(tx, ids)[1]:
                raise ChangedSinceShown(
                    "The facts or runs have changed since the preview. Nothing was erased."
                )
            for fact in chosen:
                edits.end(fact, Ending.ERASING)
            edits.store()
            # Any review of these topics may have shown the value, even one that the fact has since left.
            reviews = sorted(store.look_up(tx, "id", "conflicts", "topic", topics))
            holding = store.look_up(tx, "conflict_id", "conflict_facts", "fact_id", ids)
            outbox.erase(tx, conflicts.stored_review_keys(tx, reviews), body_of(say("erased")))
            store.delete_rows(tx, "conflicts", "id", holding)
            conflicts.announce(tx, reviews)
            conflicts.reconcile(tx, rules, topics, edits.now)
            if not chosen:
                return []
            about: JsonObject = {"by": by, "count": len(ids), "facts": ids[:_MOST_SHOWN]}
            jobs.schedule(tx, Task.SWEEP_MEMORY, erasure_id, at=edits.now + TAKE_OVER_AFTER_MS)
            record(tx, ActionType.FACTS_ERASED, **about)
        log.warning("erasing facts", tenant=self.tenant_id, **about)
        report.conflicts += len(holding)
        return ids

    def finish(self, on_reached: Callable[[Run], None] = lambda _: None) -> bool:
        """Do steps 2 and 3 for all marked facts. Return False if it has to be done again."""
        ledger = self.runtime.ledger
        while True:
            with ledger.read(self.tenant_id) as tx:
                marked = tx.run(_MARKED).scalars().all()
                users = users_of(tx, marked)
            if not marked:
                return _purge_files(ledger.engine)
            for run in reached_from(lambda: ledger.read(self.tenant_id), users):
                on_reached(run)
                if run.erased_at is None:
                    self._erase_run(run.id)
            with ledger.write(self.tenant_id) as tx:
                store.delete_rows(tx, "facts", "id", marked)

    def _erase_run(self, run_id: str) -> None:
        """Stop a run and erase its content in one commit, so that no late result can bring the value back."""
        config = self.runtime.config
        with self.runtime.ledger.write(self.tenant_id) as tx, run_store.locked(tx, run_id) as state:
            if state.run.erased_at is None:
                if not state.run.finished:
                    self.stop_run(tx, state, config)
                erase_content(tx, state, translator_for(config, self.tenant_id)("erased"), reason="fact")


def _reach(tx: Transaction, fact_ids: Sequence[str]) -> tuple[list[Run], str]:
    """Return the runs that would lose their content with these facts, and the erasure's digest.

    The digest also covers runs that have no content left, so that retention does not change it.
    """
    reached = list(reached_from(lambda: nullcontext(tx), users_of(tx, fact_ids)))
    return [run for run in reached if not run.erased_at], digest_of([*fact_ids, *(run.id for run in reached)])


class FactErased(Conflict, NotNow):
    """What was read from memory has been erased since, and must not be stored again."""


def record_use(tx: Transaction, run_id: str, fact_ids: Collection[str]) -> None:
    """Record that a run saw these facts, in the transaction that stores what it saw.

    Raises `FactErased` if one has been erased since it was read. Roll back, and search again.
    """
    # Only erasure locks a fact strongly enough to be skipped here, and it waits for whoever was first.
    lock = "FOR KEY SHARE OF facts SKIP LOCKED" if tx.dialect == "postgresql" else ""
    # The update changes nothing, but makes the statement return the uses that were on record already.
    sql = f"""INSERT INTO fact_uses (tenant, fact_id, id, created_at)
        SELECT facts.tenant, facts.id, :run, (SELECT now FROM clock)
        FROM {store.keyed(tx.dialect, "facts", "id")}
        WHERE facts.tenant = :scope_tenant AND COALESCE(facts.ending, '') <> 'erasing' {lock}
        ON CONFLICT (fact_id, tenant, id) DO UPDATE SET created_at = fact_uses.created_at RETURNING fact_id"""
    wanted = set(fact_ids)
    if len(tx.run(scope.by_hand(sql), run=run_id, keys=store.listed(wanted)).all()) < len(wanted):
        raise FactErased("A fact was erased while it was being read.")


def insert_uses(tx: Transaction, runs_and_facts: Collection[tuple[str, str]], now: int) -> None:
    rows = [{"id": run_id, "fact_id": fact_id, "created_at": now} for run_id, fact_id in runs_and_facts]
    store.insert_rows(tx, "fact_uses", rows, "ON CONFLICT DO NOTHING")


def require_unerased(tx: Transaction, run_ids: Collection[str]) -> None:
    if run_ids and any(tx.run(query, ids=list(run_ids)).first() for query in (_ERASED, _ABOUT_TO_BE)):
        raise FactErased("The run saw a fact that has been erased, so it may write none.")


def users_of(tx: Transaction, fact_ids: Collection[str]) -> set[str]:
    return store.look_up(tx, "id", "fact_uses", "fact_id", fact_ids)


def follow_ups(tx: Transaction, fact_id: str, run_ids: Collection[str]) -> list[Run]:
    """List the runs that never used a fact, but would be erased with it as they followed these users."""
    users = users_of(tx, [fact_id]) if run_ids else set()
    reached = reached_from(lambda: nullcontext(tx), run_ids)
    return [run for run in reached if run.id not in users and not run.erased_at]


def reached_from(
    reading: Callable[[], AbstractContextManager[Transaction]], run_ids: Collection[str]
) -> Iterator[Run]:
    """Yield these runs and all that were given their content, looked up after the caller has handled each."""
    pending, seen = sorted(run_ids, reverse=True), set(run_ids)
    while pending:
        with reading() as tx:
            run = runs.get(tx, pending.pop())
        yield run
        with reading() as tx:
            heirs = _heirs(tx, run) - seen
        pending += heirs
        seen |= heirs


def _heirs(tx: Transaction, run: Run) -> set[str]:
    copied = [call.id for call in calls.of_runs(tx, [run.id]) if call.write_key or call.verdict == "ask"]
    heirs = set(tx.run(_COPYING, ids=copied, source=run.id).scalars()) if copied else set()
    heirs.update(linked.id for linked in runs.family(tx, run))
    if run.thread is not None:
        after = {"in_thread": run.thread, "place": run.position, "since": run.created_at}
        if run.erased_at is None:
            heirs.update(tx.run(_LATER_IN_THREAD, **after).scalars())
        else:
            heirs.update(tx.run(_LATER_UNTIL, **after, until=run.erased_at + _COMMIT_MS).scalars())
    return heirs


def _purge_files(engine: sa.Engine) -> bool:
    """Get deleted rows out of SQLite's files. Return False if a reader kept the log from being emptied."""
    if engine.dialect.name != "sqlite":
        return True
    with closing(engine.raw_connection()) as connection, closing(connection.cursor()) as cursor:
        # FTS5 deletes by writing the words once more, as tombstones. Only a merge drops both copies.
        cursor.execute("INSERT INTO fact_search (fact_search) VALUES ('optimize')")
        # `secure_delete` clears what is freed, but not the copies left when a page was rearranged.
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return not cursor.fetchall()[0][0]
