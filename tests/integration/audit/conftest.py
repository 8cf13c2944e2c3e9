"""A trail on each database, with no process running beside it."""

import pytest

from sayso.db import Ledger, schema
from sayso.db.engine import open_engine
from sayso.settings import Settings
from tests.integration.audit.support import Books


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def shared_ledger(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    engine = open_engine(Settings(database_url=url, data_dir=tmp_path_factory.mktemp("audit")))
    schema.migrate(engine)
    yield Ledger(engine)
    engine.dispose()


@pytest.fixture
def books(shared_ledger):
    return Books(shared_ledger)
