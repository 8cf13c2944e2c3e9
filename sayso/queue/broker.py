"""The Celery app. A message is only a wake-up that carries ids, so losing or repeating one is harmless."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode

import structlog
from celery import Celery
from celery.worker import state
from celery.worker.consumer import Consumer
from kombu.connection import Connection
from kombu.pools import ProducerPool

from sayso.errors import SetupError
from sayso.keys import new_token
from sayso.models import Queue, WakeUp

log = structlog.get_logger()

_REST_AFTER_FAILURE = 1.0


class Broker:
    def __init__(self, url: str | None) -> None:
        self.is_shared = url is not None
        """Whether it is Redis, which other processes reach too."""
        address = _with_tls_checks(url) if url else "memory://localhost"
        self.app = Celery("sayso", broker=address, set_as_current=False, fixups=[])
        self.app.conf.update(
            # Celery would otherwise let a stray CELERY_BROKER_URL win over ours.
            broker_read_url=address,
            broker_write_url=address,
            task_default_queue=Queue.STEPS.value,
            task_ignore_result=True,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            broker_channel_error_retry=True,
            worker_prefetch_multiplier=1 if url else 0,
            broker_transport=None if url else "sayso.queue.memory_transport:Transport",
            broker_transport_options=_redis_options() if url else {},
        )
        # Pool threads look the app up by default, not by reference.
        self.app.set_default()
        # The app's own pool is shared by the whole process, so closing it would silence every later broker.
        size = self.app.conf.broker_pool_limit
        connections = self.app.connection_for_write().Pool(size)
        self._producers: Any = ProducerPool(connections, limit=size)  # type: ignore[no-untyped-call]
        self._resting_until = 0.0
        if self.is_shared:
            self.refuse_cluster()

    def refuse_cluster(self) -> None:
        """Raise `SetupError` if Redis answers, and is in cluster mode."""
        try:
            with self.redis() as client:
                # Both queues in one command, as in a worker's wait. Some servers do not allow `INFO`.
                client.exists(*(queue.value for queue in Queue))
        except Exception as error:  # noqa: BLE001 - a Redis that is away must not prevent a start
            if _is_from_a_cluster(error):
                raise SetupError(
                    "SAYSO_BROKER_URL leads to Redis in cluster mode, where a worker cannot wait on several "
                    "queues at once. Use a single Redis server, or a managed one with cluster mode off. "
                    "The smallest will do, as it holds only wake-ups."
                ) from None

    def publish(self, wake_ups: Sequence[WakeUp]) -> None:
        """Never raises, and gives up quickly: the work is stored, and a sweep publishes it again."""
        if time.monotonic() < self._resting_until:
            return
        try:
            with self._producers.acquire(block=True) as producer:
                for wake_up in wake_ups:
                    # Celery's message protocol, without the options that make `send_task` twice as slow.
                    producer.publish(
                        [[wake_up.tenant_id, wake_up.subject, wake_up.run_id], {}, {}],
                        headers={"lang": "py", "task": wake_up.task.value, "id": new_token()},
                        exchange="",
                        routing_key=wake_up.task.queue.value,
                        serializer="json",
                    )
        except Exception as error:  # noqa: BLE001 - kombu and redis share no base class
            self._resting_until = time.monotonic() + _REST_AFTER_FAILURE
            log.warning("broker unavailable; work stays in the ledger", cause=str(error))

    @contextmanager
    def redis(self) -> Iterator[Any]:
        """Open a Redis client of its own, with the broker's address, time-outs and TLS checks."""
        connection: Any = self.app.connection_for_write()
        with connection:
            yield connection.default_channel.client

    def close(self) -> None:
        self._producers.connections.force_close_all()


def _is_from_a_cluster(error: BaseException | None) -> bool:
    from redis import ResponseError  # the embedded set-up is spared its memory

    if isinstance(error, ResponseError):
        return bool(re.search("hash.* slot|cluster (mode|is down)", str(error), re.IGNORECASE))
    return error is not None and _is_from_a_cluster(error.__cause__)


def _with_tls_checks(url: str) -> str:
    """Turn on the checks of the certificate and the host name. Kombu makes neither unless the URL asks."""
    if not url.startswith("rediss://"):
        return url
    address, _, query = url.partition("?")
    options = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true", **dict(parse_qsl(query))}
    return f"{address}?{urlencode(options)}"


def _redis_options() -> dict[str, object]:
    return {
        # Leases stand in for acknowledgements, and emulating those costs round trips.
        "ack_emulation": False,
        "socket_timeout": 5,
        "socket_connect_timeout": 1,
        "socket_keepalive": True,
        # A worker's wait for a message has no time-out. By default, a silent one is dropped after 51 s.
        "health_check_interval": 2,
        "max_retries": 0,
    }


_RETRY_SECONDS = 0.5


class PromptConsumer(Consumer):  # type: ignore[misc]
    def ensure_connected(self, conn: Connection) -> Connection:
        """Celery's own pauses grow to 30 s, and no setting shortens them."""
        conn.ensure_connection(  # type: ignore[no-untyped-call]
            _report,
            interval_start=_RETRY_SECONDS,
            interval_step=_RETRY_SECONDS,
            interval_max=_RETRY_SECONDS,
            callback=state.maybe_shutdown,
        )
        self.first_connection_attempt = False
        # A sweep replaces lost messages. Kombu would put them back, or failing that, leave them in a file.
        conn.default_channel.do_restore = False
        return conn


def _report(error: Exception, _pause: float) -> None:
    log.warning("broker unavailable; connecting again", cause=str(error))
