"""Memory on each database, with no process running beside it."""

import itertools

import pytest

from memory_service import reviewing
from memory_service.access import Reader
from memory_service.facts import Claim, Origin
from memory_service.search import search
from memory_service.writing import write, write_one
from sayso.config.model import Config
from sayso.ledger import schema
from sayso.ledger.database import Ledger
from sayso.ledger.engines import open_engine
from sayso.ledger.paging import Window
from sayso.people import Actor
from sayso.settings import Settings

DAY = 86_400_000
SOURCES = {"erp": "authoritative", "survey": "authoritative", "notes": "reported", "guess": "inferred"}
_numbers = itertools.count(1)


class Bank:
    """One tenant's memory. `age` is in days."""

    def __init__(self, ledger):
        self.ledger, self.tenant = ledger, f"bank-{next(_numbers)}"
        self.configure()
        with ledger.read(self.tenant) as tx:
            self.now = tx.now()

    def configure(self, **memory):
        memory = {"sources": SOURCES, "many_valued": ["spare part"], **memory}
        self.config = Config.model_validate({"version": 1, "tenants": {self.tenant: {"memory": memory}}})

    def claim(self, value, system="erp", age=10, **fields):
        usual = {"subject": "equipment:eq-19", "attribute": "voltage", "origin": Origin.PERSON}
        usual |= {"written_by": "ana", "observed_at": self.now - age * DAY}
        return Claim(value=value, system=system, **usual | fields)

    def put(self, *given, **fields):
        with self.ledger.write(self.tenant) as tx:
            return write_one(tx, self.config, self.claim(*given, **fields))

    def put_all(self, claims, **options):
        with self.ledger.write(self.tenant) as tx:
            return write(tx, self.config, claims, **options)

    def actor(self, *roles):
        return Actor(self.tenant, "ana", frozenset(roles))

    def reader(self, *roles):
        return Reader.of(self.config, self.actor(*roles))

    def search(self, text="EQ-19", *roles, **options):
        with self.ledger.read(self.tenant) as tx:
            return search(tx, self.reader(*roles), text, **options)

    def values(self, *given, **options):
        return [found.fact.value for found in self.search(*given, **options)]

    def conflicts(self, *roles, status="open"):
        with self.ledger.read(self.tenant) as tx:
            return reviewing.read_page(tx, self.reader(*roles), Window(100), status).items

    def resolve(self, conflict, keep, *roles):
        with self.ledger.write(self.tenant) as tx:
            return reviewing.resolve(tx, self.config, self.actor("ops", *roles), conflict.id, keep)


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
