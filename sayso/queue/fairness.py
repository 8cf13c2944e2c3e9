"""Keeps one tenant from taking every thread of a worker, however long its models or tools hang."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from sayso.models import WakeUp

_MOST_RESTING = 4
_Inbox = SimpleQueue[Callable[[], None] | None]


class ThreadShares:
    def __init__(self, threads: int, perform: Callable[[WakeUp], None]) -> None:
        self.closed = False
        self._perform = perform
        self._most = max(threads * 3 // 4, 1)
        self._busy: Counter[str] = Counter()
        # Unclaimed, these still fill the tenant's window, so few can gather here.
        self._in_line: dict[str, dict[WakeUp, None]] = defaultdict(dict)
        # Starting a thread delays a quick call. The standard pool's threads would hold up the process's exit.
        self._resting: list[_Inbox] = []
        self._changed = threading.Condition()

    @property
    def busy(self) -> int:
        with self._changed:
            return self._busy.total()

    def run(self, wake_up: WakeUp) -> None:
        """Perform it on this thread, or leave it for the next of the tenant's threads to come free."""
        tenant_id = wake_up.tenant_id
        with self._changed:
            self._in_line[tenant_id][wake_up] = None
            if self._busy[tenant_id] >= self._most:
                return
            self._busy[tenant_id] += 1
        self._work(tenant_id, lambda: None)

    def spare(self, tenant_id: str) -> int:
        """Return how many more threads the tenant may take now."""
        with self._changed:
            return 0 if self.closed else max(self._most - self._busy[tenant_id], 0)

    def start(self, tenant_id: str, work: Callable[[], None]) -> None:
        """Do work that is leased already on another thread, which counts towards the tenant's share."""
        with self._changed:
            self._busy[tenant_id] += 1
            resting = self._resting.pop() if self._resting else None
        inbox = resting or _Inbox()
        inbox.put(partial(self._work, tenant_id, work))
        if resting is None:
            threading.Thread(target=self._serve, args=(inbox,), name="handed-over", daemon=True).start()

    def close(self) -> None:
        """Take no more work. What is in line is dropped. Its rows stay due, for another worker."""
        with self._changed:
            self.closed = True
            while self._resting:
                self._resting.pop().put(None)

    def wait_until_idle(self, patience: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._busy.total(), patience)

    def _serve(self, inbox: _Inbox) -> None:
        while work := inbox.get():
            work()
            del work  # it holds a run's content
            with self._changed:
                if self.closed or len(self._resting) >= _MOST_RESTING:
                    return
                self._resting.append(inbox)

    def _work(self, tenant_id: str, first: Callable[[], None]) -> None:
        try:
            first()
            while following := self._next_or_leave(tenant_id):
                self._perform(following)
        except BaseException:
            self._leave(tenant_id)
            raise

    def _next_or_leave(self, tenant_id: str) -> WakeUp | None:
        with self._changed:
            line = self._in_line[tenant_id]
            if self.closed or not line:
                self._leave(tenant_id)
                return None
            del line[first := next(iter(line))]
            return first

    def _leave(self, tenant_id: str) -> None:
        with self._changed:
            self._busy[tenant_id] -= 1
            self._changed.notify_all()
