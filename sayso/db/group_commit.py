"""Lets threads that commit at about the same time share one statement, and one flush to disk."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Generic, TypeVar

Write = TypeVar("Write")
Result = TypeVar("Result")
PATIENCE_SECONDS = 0.1


class GroupCommit(Generic[Write, Result]):
    """Nothing waits to fill a group. It holds whatever arrived while the one before it was being written."""

    def __init__(self, write_group: Callable[[list[Write]], Result]) -> None:
        self._write_group = write_group
        self._open: tuple[list[Write], Future[Result]] = [], Future()
        self._joining, self._writing = threading.Lock(), threading.Lock()

    def submit(self, write: Write) -> Result:
        """Return the result of the group that holds this write, or raise that group's error."""
        with self._joining:
            writes, outcome = self._open
            writes.append(write)
        if writes[0] is write:
            with self.turn():
                with self._joining:
                    self._open = [], Future()
                try:
                    outcome.set_result(self._write_group(writes))
                except BaseException as error:  # noqa: BLE001 - every thread of the group raises it
                    outcome.set_exception(error)
        return outcome.result()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait behind the groups that have arrived already, unless one is stuck on a locked row."""
        with ExitStack() as held:
            if self._writing.acquire(timeout=PATIENCE_SECONDS):
                held.callback(self._writing.release)
            yield
