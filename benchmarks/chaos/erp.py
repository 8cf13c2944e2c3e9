"""An ERP on loopback. It ignores idempotency keys, so every write that reaches it happens."""

import json
import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchmarks.chaos.questions import order_of_tick

WRITES = ("add_note", "order_part")
COMPANIONS = ("find_purchase", "check_stock")
"""The reads that Sayso makes of its own accord: a purchase's lookup, and its precheck."""
_SECONDS_TO_ANSWER = 0.03


class Mishap(Enum):
    REFUSES = auto()
    DROPS_BEFORE_ACTING = auto()
    DROPS_AFTER_ACTING = auto()


@dataclass(frozen=True)
class Request:
    tool: str
    arguments: dict[str, Any]
    acted: bool
    at: float

    @property
    def is_write(self) -> bool:
        """Whether it changed the ERP."""
        return self.acted and self.tool in WRITES


@dataclass
class Trap:
    """Keeps back the answers to the requests that it wants."""

    wants: Callable[[Request], bool]
    senders: queue.SimpleQueue[int] = field(default_factory=queue.SimpleQueue)
    released: threading.Event = field(default_factory=threading.Event)

    def sender(self, patience: float) -> int | None:
        """Return the process id of the first that it caught, if one comes."""
        with suppress(queue.Empty):
            return self.senders.get(timeout=patience)
        return None


class Erp(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.log: dict[str, list[Request]] = defaultdict(list)
        """By order."""
        self.spoiled = 0
        self._mishaps: dict[bool, deque[Mishap]] = {True: deque(), False: deque()}
        self._trap: Trap | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> "Erp":
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def has_made(self, arguments: dict[str, Any]) -> bool:
        """Whether a write with just these arguments has happened."""
        return any(each.is_write and each.arguments == arguments for each in self.log[arguments["order_id"]])

    def spoil_next(self, mishap: Mishap) -> None:
        """One read, and one write."""
        for waiting in self._mishaps.values():
            waiting.append(mishap)

    @contextmanager
    def catching(self, wants: Callable[[Request], bool]) -> Iterator[Trap]:
        """Act on such requests, and keep their answers back until the block ends."""
        self._trap = trap = Trap(wants)
        try:
            yield trap
        finally:
            self._trap = None
            trap.released.set()

    def answer(self, tool: str, arguments: dict[str, Any], sender: int) -> tuple[int, Any] | None:
        is_write, order = tool in WRITES, arguments["order_id"]
        with self._lock:
            mishap = self._mishaps[is_write].popleft() if self._mishaps[is_write] else None
            self.spoiled += mishap is not None
            acted = mishap in (None, Mishap.DROPS_AFTER_ACTING)
            self.log[order].append(request := Request(tool, arguments, acted, time.time()))
        if (trap := self._trap) and trap.wants(request):
            trap.senders.put(sender)
            trap.released.wait()
        time.sleep(_SECONDS_TO_ANSWER)
        if mishap:
            return (503, None) if mishap is Mishap.REFUSES else None
        if is_write or tool == "find_purchase":
            return 200, receipt(order) if self.has_made(arguments) else None
        if tool == "check_stock":
            return 200, {"in_stock": 0}
        if tool == "read_shift":
            return 200, order_of_tick(order, request.at)
        return 200, {"status": "open", **arguments}


def receipt(order: str) -> dict[str, str]:
    return {"receipt": f"R-{order}"}


class _Handler(BaseHTTPRequestHandler):
    server: Erp

    def do_POST(self) -> None:
        # Its sender may be killed at any point.
        with suppress(OSError, json.JSONDecodeError):
            arguments = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if reply := self.server.answer(self.path.strip("/"), arguments, int(self.headers["X-Process"])):
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write(json.dumps(reply[1]).encode())

    def log_message(self, *_: object) -> None:
        """Requests are recorded in the ERP's `log` instead."""
