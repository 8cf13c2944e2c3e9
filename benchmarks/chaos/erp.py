"""An ERP on loopback. It ignores idempotency keys, so every write that reaches it happens."""

import json
import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

WRITES = ("add_note", "order_part")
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


class Erp(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.log: dict[str, list[Request]] = defaultdict(list)
        """By order."""
        self.spoiled = 0
        self._mishaps: dict[bool, deque[Mishap]] = {True: deque(), False: deque()}
        self._trap: tuple[queue.SimpleQueue[int], threading.Event] | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> "Erp":
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def writes(self, order: str) -> list[Request]:
        return [request for request in self.log[order] if request.acted and request.tool in WRITES]

    def spoil_next(self, mishap: Mishap) -> None:
        """One read, and one write."""
        for waiting in self._mishaps.values():
            waiting.append(mishap)

    @contextmanager
    def catching_a_write(self, patience: float) -> Iterator[int | None]:
        """Make the next write, and keep its answer back. Gives the sender's process id, if one came."""
        self._trap = caught, released = queue.SimpleQueue[int](), threading.Event()
        try:
            sender = None
            with suppress(queue.Empty):
                sender = caught.get(timeout=patience)
            yield sender
        finally:
            self._trap = None
            released.set()

    def answer(self, tool: str, arguments: dict[str, Any], sender: int) -> tuple[int, Any] | None:
        is_write, order = tool in WRITES, arguments["order_id"]
        with self._lock:
            mishap = self._mishaps[is_write].popleft() if self._mishaps[is_write] else None
            self.spoiled += mishap is not None
            acted = mishap in (None, Mishap.DROPS_AFTER_ACTING)
            self.log[order].append(Request(tool, arguments, acted, time.monotonic()))
        if is_write and acted and (trap := self._trap):
            trap[0].put(sender)
            trap[1].wait()
        time.sleep(_SECONDS_TO_ANSWER)
        if mishap:
            return (503, None) if mishap is Mishap.REFUSES else None
        if is_write or tool == "find_purchase":
            return 200, receipt(order) if self.writes(order) else None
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
