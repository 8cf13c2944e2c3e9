from contextlib import ExitStack

import pytest

from sayso import redaction
from sayso_workers.sources.pool import SourcePool
from tests.integration.sources.remote import Remote, serving
from tests.integration.sources.support import site


@pytest.fixture
def pool():
    pool = SourcePool()
    yield pool
    pool.close()


@pytest.fixture
def start(pool):
    with ExitStack() as running:
        yield lambda **options: running.enter_context(serving(Remote(**options)))
        pool.close()


@pytest.fixture
def connect(pool, tmp_path):
    return lambda url, **mcp: pool.get(
        site(tmp_path, {"mcp": {"url": url, **mcp}}, result_bytes=1000), "a", "erp"
    )


@pytest.fixture(autouse=True)
def no_secrets_from_other_tests(monkeypatch):
    monkeypatch.setattr(redaction, "_known", redaction._Known())
