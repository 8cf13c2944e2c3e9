import json

import pytest

from sayso_workers.sources.pool import SourcePool
from tests.integration.openapi.servers import Cmms, Scripted
from tests.integration.sources.support import site


@pytest.fixture
def connect(tmp_path):
    """A source over this spec: a file, or a map to write as one."""
    pool = SourcePool()

    def connect(spec, base_url, limits=None, **settings):
        if isinstance(spec, dict):
            (tmp_path / "spec.json").write_text(json.dumps(spec))
            spec = "spec.json"
        source = {"openapi": str(spec), "base_url": base_url, **settings}
        return pool.get(site(tmp_path, source, **(limits or {})), "a", "erp")

    yield connect
    pool.close()


@pytest.fixture
def cmms():
    with Cmms() as service:
        yield service


@pytest.fixture
def api():
    with Scripted() as server:
        yield server
