"""Memory on each database, with no process running beside it."""

import itertools

import pytest

from sayso.config.model import Config
from sayso.db import Ledger, schema
from sayso.db.engine import open_engine
from sayso.db.paging import Window
from sayso.models import Actor
from sayso.settings import Settings
from sayso_memory import conflicts
from sayso_memory.models import Claim, Origin, Reader
from sayso_memory.search.ranking import search
from sayso_memory.service import write, write_one

DAY = 86_400_000
SOURCES = {"erp": "authoritative", "survey": "authoritative", "notes": "reported", "guess": "inferred"}
_numbers = itertools.count(1)


class Bank:
    """One tenant's memory. `age` is in days."""

    def __init__(self, ledger):
        self.ledger, self.tenant_id = ledger, f"bank-{next(_numbers)}"
        self.configure()
        with ledger.read(self.tenant_id) as tx:
            self.now = tx.now()

    def configure(self, **memory):
        memory = {"sources": SOURCES, "many_valued": ["spare part"], **memory}
        self.config = Config.model_validate({"version": 1, "tenants": {self.tenant_id: {"memory": memory}}})

    def claim(self, value, system="erp", age=10, **fields):
        usual = {"subject": "equipment:eq-19", "attribute": "voltage", "origin": Origin.PERSON}
        usual |= {"written_by": "ana", "observed_at": self.now - age * DAY}
        return Claim(value=value, system=system, **usual | fields)

    def put(self, *given, **fields):
        with self.ledger.write(self.tenant_id) as tx:
            return write_one(tx, self.config, self.claim(*given, **fields))

    def put_all(self, claims, **options):
        with self.ledger.write(self.tenant_id) as tx:
            return write(tx, self.config, claims, **options)

    def actor(self, *roles):
        return Actor(self.tenant_id, "ana", frozenset(roles))

    def reader(self, *roles):
        return Reader.of(self.config, self.actor(*roles))

    def search(self, text="EQ-19", *roles, **options):
        with self.ledger.read(self.tenant_id) as tx:
            return search(tx, self.reader(*roles), text, **options)

    def values(self, *given, **options):
        return [found.fact.value for found in self.search(*given, **options)]

    def conflicts(self, *roles, status="open"):
        with self.ledger.read(self.tenant_id) as tx:
            return conflicts.read_page(tx, self.reader(*roles), Window(100), status).items

    def resolve(self, conflict, keep, *roles):
        with self.ledger.write(self.tenant_id) as tx:
            return conflicts.resolve(tx, self.config, self.actor("ops", *roles), conflict.id, keep)


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def shared_ledger(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    engine = open_engine(Settings(database_url=url, data_dir=tmp_path_factory.mktemp("memory")))
    schema.migrate(engine)
    yield Ledger(engine)
    engine.dispose()


@pytest.fixture
def bank(shared_ledger):
    return Bank(shared_ledger)
