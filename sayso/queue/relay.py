"""Carries the names that `Changes` announces to other processes, over one Redis channel.

No commit waits for Redis: a thread sends whatever has gathered since its last message. A process subscribes
only while it has watchers, and while none does, the senders send a few messages a second at most.
"""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import Any

import structlog

from sayso.db.changes import Changes
from sayso.keys import new_token
from sayso.queue.broker import Broker

log = structlog.get_logger()

_CHANNEL = "sayso.changes"
_REST_WHILE_UNHEARD = 0.05
_REST_AFTER_FAILURE = 1.0
_LINGER_SECONDS = 60
"""How long a process stays subscribed after its last watcher, so that the next finds the channel open."""
_PING_SECONDS = 5


@contextmanager
def relaying(changes: Changes, broker: Broker) -> Iterator[None]:
    if not broker.is_shared:
        yield
        return
    with closing(RedisRelay(changes, broker)) as relay:
        changes.relay = relay
        try:
            yield
        finally:
            changes.relay = None


class RedisRelay:
    def __init__(self, changes: Changes, broker: Broker) -> None:
        self._changes = changes
        self._broker = broker
        self._sender_id = new_token()
        self._unsent: set[str] = set()
        self._listen_until = 0.0
        self._is_listening = self._is_closed = False
        self._state = threading.Condition()
        self._sender = threading.Thread(target=self._send_all, name="relay out", daemon=True)
        self._sender.start()

    def send(self, names: Collection[str]) -> None:
        with self._state:
            self._unsent.update(names)
            self._state.notify()

    def keep_listening(self) -> None:
        with self._state:
            self._listen_until = time.monotonic() + _LINGER_SECONDS
            if not self._is_listening:
                threading.Thread(target=self._listen, name="relay in", daemon=True).start()
                self._is_listening = True

    def close(self) -> None:
        with self._state:
            self._is_closed = True
            self._state.notify()
        self._sender.join(_REST_AFTER_FAILURE)

    def _send_all(self) -> None:
        names = self._take_unsent()
        while names:
            try:
                with self._broker.redis() as client:
                    while names:
                        if not client.publish(_CHANNEL, " ".join([self._sender_id, *names])):
                            time.sleep(_REST_WHILE_UNHEARD)
                        names = self._take_unsent()
            except Exception as error:  # noqa: BLE001 - kombu and redis share no base class
                log.debug("changes cannot be relayed; watchers will poll", cause=str(error))
                time.sleep(_REST_AFTER_FAILURE)
                names = self._take_unsent()

    def _take_unsent(self) -> set[str]:
        """Wait for names to send. Return none only once the relay is closed."""
        with self._state:
            self._state.wait_for(lambda: self._unsent or self._is_closed)
            names, self._unsent = self._unsent, set()
            return names

    def _listen(self) -> None:
        while self._stays_subscribed():
            try:
                with self._broker.redis() as client, client.pubsub() as subscription:
                    subscription.subscribe(_CHANNEL)
                    while not self._is_closed and time.monotonic() < self._listen_until:
                        self._receive(subscription)
            except Exception as error:  # noqa: BLE001 - likewise
                log.debug("changes cannot be received; watchers will poll", cause=str(error))
                time.sleep(_REST_AFTER_FAILURE)

    def _stays_subscribed(self) -> bool:
        with self._state:
            self._is_listening = not self._is_closed and time.monotonic() < self._listen_until
            return self._is_listening

    def _receive(self, subscription: Any) -> None:
        message = subscription.get_message(timeout=_PING_SECONDS)
        if message is None:
            subscription.ping()  # a connection that has died silently fails only when it is written to
        elif message["type"] == "subscribe":
            self._changes.signal()  # whatever was sent before now is lost
        elif message["type"] == "message":
            sender, *names = message["data"].decode().split(" ")
            if sender != self._sender_id:
                self._changes.signal(names)
