"""A pooler keeps its clients' connections open, and queues their statements, while its server is down."""

import pytest

from sayso.db.watched_connection import Silent, Watcher
from tests.support.servers import Postgres, missing_binaries


@pytest.mark.skipif(bool(missing_binaries(pooled=True)), reason=missing_binaries(pooled=True) or "")
@pytest.mark.timeout(90)
def test_a_statement_that_the_pooler_has_queued_is_given_up():
    with Postgres(pooled=True) as server:
        url = server.new_database()
        with Watcher().connect(url, autocommit=True, connect_timeout=5) as connection:
            server.stop()
            with pytest.raises(Silent):
                connection.execute("SELECT 1")
