import itertools

import sqlalchemy as sa

from sayso.audit import sealing, trail, verifying
from sayso.db import run_store, runs
from sayso.db.actions import ActionType, record
from sayso.keys import Keyring
from sayso.models import EventType, Run, RunState, StopReason, content_keys, link

SECRET = "a key for tests only"
KEYS = Keyring(SECRET.encode())
_numbers = itertools.count(1)


class Books:
    """One tenant's trail, and the means of whoever can write to the database."""

    def __init__(self, ledger, tenant_id=None):
        self.ledger, self.tenant_id = ledger, tenant_id or f"books-{next(_numbers)}"

    def run(self, name, *, finished=True, **fields):
        """A finished one has five events."""
        budget = {"max_steps": 9, "max_repeats": 3, "max_cost": 0, "time_left": 1000}
        origin = {"thread": None, "reply_to": None, "request_key": None, "request_digest": ""}
        planner = {"planner_kind": "agent", "planner": "helper", "config_version": ""}
        with self.ledger.write(self.tenant_id) as tx:
            given = budget | origin | planner | fields
            run_store.insert(
                tx, RunState(Run(tenant=self.tenant_id, id=name, person="ana", created_at=0, **given), 0)
            )
            with run_store.locked(tx, name) as state:
                asked = state.keep_for_trail(content_keys.QUESTION, {"text": "Why is it open?"})
                state.record(EventType.RUN_STARTED, person="ana", question_digest=asked)
                for step in (1, 2, 3):
                    state.record(EventType.CALL_PROPOSED, step=step)
        if finished:
            self.finish(name)

    def finish(self, name):
        with self.ledger.write(self.tenant_id) as tx, run_store.locked(tx, name) as state:
            state.finish(StopReason.ACCEPTED)
            answered = state.keep_for_trail(content_keys.ANSWER, "No part.")
            state.record(EventType.STOP, reason="accepted", answer_digest=answered)

    def add_event(self, name):
        with self.ledger.write(self.tenant_id) as tx, run_store.locked(tx, name) as state:
            state.record(EventType.INCIDENT_REPORTED, by="bia")

    def act(self):
        with self.ledger.write(self.tenant_id) as tx:
            record(tx, ActionType.PAUSED, by="ops", tool="order_part")

    def fill(self):
        """Seals 1 to 4: the runs a and b, an action, and the run c."""
        for make in (lambda: self.run("a"), lambda: self.run("b"), self.act, lambda: self.run("c")):
            make()
            self.seal()

    def seal(self, keys=KEYS):
        while sealing.seal_batch(self.ledger, keys, self.tenant_id):
            pass
        with self.ledger.read(self.tenant_id) as tx:
            return trail.latest_seal(tx)

    def verify(self, *kept, keys=(KEYS,)):
        return verifying.verify(self.ledger, self.tenant_id, keys, kept)

    def faults(self, *kept, **options):
        found = self.verify(*kept, **options).findings
        return [(each.fault, each.seal, each.run, each.event) for each in found]

    def tamper(self, *statements, **values):
        """Each ends with its condition."""
        with self.ledger.engine.begin() as connection:
            for statement in statements:
                connection.execute(
                    sa.text(f"{statement} AND tenant = :tenant"), {"tenant": self.tenant_id, **values}
                )

    def rehash(self, name):
        """As anyone can, since a chain has no key."""
        with self.ledger.read(self.tenant_id) as tx:
            chain, head = runs.events_of(tx, name), ""
        for event in chain:
            head = link(self.tenant_id, name, head, event.seq, event.type, event.at, event.data)
            self.tamper(
                "UPDATE events SET hash = :head WHERE run_id = :name AND seq = :seq",
                "UPDATE runs SET last_hash = :head, last_seq = :seq WHERE id = :name",
                head=head,
                name=name,
                seq=event.seq,
            )


def removal_of(name):
    return [
        *(f"DELETE FROM {table} WHERE run_id = '{name}'" for table in ("events", "contents")),
        f"DELETE FROM runs WHERE id = '{name}'",
    ]
