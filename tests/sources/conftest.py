import pytest

from workers.sources.pool import SourcePool


@pytest.fixture
def pool():
    pool = SourcePool()
    yield pool
    pool.close()
