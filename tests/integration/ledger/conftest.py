"""A ledger of one test's own, on each database, with no process running beside it."""

import pytest

from sayso.db import Ledger, schema
from sayso.db.engine import open_engine
from sayso.settings import Settings


@pytest.fixture(params=["sqlite", "postgresql"])
def new_engine(request, tmp_path):
    """Makes an empty database each time."""
    engines = []

    def make():
        url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
        engines.append(open_engine(Settings(database_url=url, data_dir=tmp_path / str(len(engines)))))
        return engines[-1]

    yield make
    for engine in engines:
        engine.dispose()


@pytest.fixture
def ledger(new_engine):
    engine = new_engine()
    schema.migrate(engine)
    return Ledger(engine)
