import pytest

from sayso import redaction
from sayso_workers.sources.pool import SourcePool


@pytest.fixture
def pool():
    pool = SourcePool()
    yield pool
    pool.close()


@pytest.fixture(autouse=True)
def no_secrets_from_other_tests(monkeypatch):
    monkeypatch.setattr(redaction, "_known", redaction._Known())
