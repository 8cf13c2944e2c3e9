"""Celery's consumer, for a broker that may come and go."""

import structlog
from celery.worker import state
from celery.worker.consumer import Consumer
from kombu.connection import Connection

log = structlog.get_logger()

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
