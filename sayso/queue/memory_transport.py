"""The embedded set-up's broker: Kombu's in-memory transport, with a consumer that each message wakes."""

import threading
from queue import Empty
from typing import Any

from kombu.transport import memory

_has_news = threading.Event()
# The consumer looks this often whether it should stop.
_LONGEST_WAIT_SECONDS = 0.25


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        super()._put(queue, message, **options)  # type: ignore[no-untyped-call]
        _has_news.set()


class Transport(memory.Transport):
    Channel = Channel
    cycle: Any

    def drain_events(self, connection: Any, timeout: Any = None, **options: Any) -> None:
        """Deliver one message, or else wait for the next. The consumer calls this again either way."""
        _has_news.clear()
        try:
            self.cycle.get(self._deliver)
        except Empty:
            _has_news.wait(_LONGEST_WAIT_SECONDS)
