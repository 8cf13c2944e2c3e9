"""Faults that the chaos benchmark has found, each on its own."""

from unittest.mock import Mock

import pytest
import sqlalchemy as sa
from kombu import Connection
from structlog.testing import capture_logs

from sayso.db.engine import DatabaseUnavailable, open_engine
from sayso.queue.broker import PromptConsumer
from sayso.settings import Settings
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
