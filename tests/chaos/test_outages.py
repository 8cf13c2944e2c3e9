"""Faults that the chaos benchmark has found, each on its own."""

from unittest.mock import Mock

import pytest
import sqlalchemy as sa
from kombu import Connection
from structlog.testing import capture_logs

from sayso.db import jobs
from sayso.db.engine import DatabaseUnavailable, open_engine, run_on_driver
from sayso.models import Done, Queue, Task, WakeUp
from sayso.queue.broker import PromptConsumer
from sayso.queue.leases import Leases
from sayso.settings import Settings
from tests.support.link import Link
from tests.support.servers import Redis
from tests.support.waiting import eventually


def test_a_transaction_that_was_ended_while_its_process_froze_is_an_outage_and_no_bug(postgres):
    engine = open_engine(Settings(database_url=postgres.new_database()))

    def has_ended(backend):
        with engine.connect() as other:
            return not other.scalar(sa.text(f"SELECT COUNT(*) FROM pg_stat_activity WHERE pid = {backend}"))

    with engine.connect() as frozen:
        backend = frozen.scalar(sa.text("SELECT pg_backend_pid()"))
        frozen.execute(sa.text("SET idle_in_transaction_session_timeout = 1"))
        eventually(lambda: has_ended(backend))
        with pytest.raises(DatabaseUnavailable):
            frozen.execute(sa.text("SELECT 1"))
    engine.dispose()


def test_an_outage_in_a_follow_up_that_shares_a_commit_is_logged_as_an_outage(stepwise):
    runtime, first = stepwise.runtime, WakeUp(stepwise.site.name, Task.COLLECT, "first")

    def make_a_follow_up_due(_lease, tx):
        jobs.schedule(tx, Task.DELIVER, "second")
        return Done()

    lose_the_connection = Mock(side_effect=sa.exc.OperationalError(None, None, OSError("it closed")))
    handlers = {Task.COLLECT: make_a_follow_up_due, Task.DELIVER: lose_the_connection}
    with runtime.ledger.write(first.tenant_id) as tx:
        jobs.schedule(tx, first.task, first.subject)
    with capture_logs() as log:
        Leases(runtime, handlers, {}, list(Queue), 8, eager=[Task.DELIVER]).perform(first)
    assert [line["event"] for line in log if line["log_level"] != "info"] == [
        "database unavailable in mid-task"
    ]


@pytest.fixture
def linked(postgres, monkeypatch):
    """A connection that has been used, its link, and the database's own URL."""
    monkeypatch.setattr("sayso.db.watched_connection.QUIET_SECONDS", 0.2)
    url = postgres.new_database()
    with Link(postgres.port) as link:
        engine = open_engine(Settings(database_url=f"{link.in_url(url)}?connect_timeout=2"))
        with engine.connect() as connection:
            connection.scalar(sa.text("SELECT 1"))
            yield connection, link, url
        engine.dispose()


def test_a_slow_statement_is_waited_for_even_if_no_new_connection_is_let_in(linked, postgres):
    connection, _, url = linked
    assert connection.scalar(sa.text("SELECT 1 FROM pg_sleep(1)")) == 1
    postgres.execute(f"ALTER DATABASE {url.rpartition('/')[2]} ALLOW_CONNECTIONS false")
    assert connection.scalar(sa.text("SELECT 1 FROM pg_sleep(2)")) == 1


def test_a_statement_to_a_silent_server_ends_as_an_outage(linked):
    connection, link, _ = linked
    link.silence()
    with pytest.raises(DatabaseUnavailable, match="stopped answering"):
        connection.scalar(sa.text("SELECT 1"))
    link.mend()
    assert run_on_driver(connection.engine, "SELECT 1", ()) == [(1,)]
    link.silence()
    with pytest.raises(DatabaseUnavailable, match="stopped answering"):
        run_on_driver(connection.engine, "SELECT 1", ())


@pytest.mark.usefixtures("postgres")  # it skips where the servers are not installed
def test_a_worker_tries_the_broker_as_often_after_a_long_outage_as_after_a_short_one(monkeypatch):
    pauses = []

    def pause(seconds):
        pauses.append(seconds)
        if sum(pauses) >= 20:
            redis.start()

    monkeypatch.setattr("kombu.utils.functional.sleep", pause)
    monkeypatch.setattr("celery.worker.state.should_stop", None)
    with Redis() as redis, Connection(redis.url) as connection, capture_logs() as tries:
        redis.stop()
        assert PromptConsumer.ensure_connected(Mock(), connection).connected
    assert len(tries) >= 20


@pytest.mark.usefixtures("postgres")
def test_a_message_in_hand_when_the_broker_is_lost_is_left_to_the_sweep(monkeypatch):
    monkeypatch.setattr("kombu.transport.virtual.base.emergency_dump_state", dump := Mock())
    with Redis() as redis, Connection(redis.url, transport_options={"ack_emulation": False}) as connection:
        queue = PromptConsumer.ensure_connected(Mock(), connection).SimpleQueue("steps")
        queue.put("wake up")
        queue.get_nowait()
        redis.stop()
        connection.default_channel.qos.restore_unacked_once()
    dump.assert_not_called()
