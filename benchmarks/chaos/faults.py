"""The faults. An outage returns once its servers are back, and a mishap waits for the next requests."""

import math
import random
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from benchmarks.chaos.erp import Mishap
from benchmarks.chaos.people import People
from benchmarks.chaos.world import TENANT, WORKERS, World
from sayso.models import Task, WakeUp
from sayso.queue.broker import Broker

_SECONDS_TO_AWAIT_A_WRITE = 3
_SECONDS_PAST_THE_LEASE = 1
_SECONDS_OF_A_WAIT = 0.3


class Faults:
    def __init__(self, world: World, people: People, chance: random.Random) -> None:
        self._world, self._people, self._chance = world, people, chance
        self._deployment = world.deployment
        self.outages: dict[str, Callable[[], None]] = {
            "step worker killed": partial(self._kill, "steps"),
            "tool worker killed": partial(self._kill, "tools"),
            "web process killed": self._kill_web,
            "step worker frozen": partial(self._freeze, "steps"),
            "tool worker frozen": partial(self._freeze, "tools"),
            "Redis restarted empty": self._empty_redis,
            "PostgreSQL crashed": self._crash_postgres,
        }
        self.mishaps: dict[str, Callable[[], None]] = {
            "wake-ups repeated": self._repeat_wake_ups,
            "questions and clicks repeated": people.repeat_themselves,
            "model fails": partial(self._spoil_model, 429, 500, 503),
            "model drops connections": partial(self._spoil_model, None, None),
            "ERP fails": partial(self._spoil_erp, Mishap.REFUSES),
            "ERP drops connections": partial(
                self._spoil_erp, Mishap.DROPS_AFTER_ACTING, Mishap.DROPS_BEFORE_ACTING
            ),
            "Slack fails": self._fail_slack,
            "Slack drops connections": self._drop_slack,
        }

    def draw(self, count: int, only: str = "") -> list[str]:
        """Every kind comes once before any comes again. `only` is a pattern for their names."""
        if not (deck := [name for name in (*self.outages, *self.mishaps) if re.search(only, name)]):
            raise ValueError(f"No fault's name matches {only!r}.")
        rounds = (self._chance.sample(deck, len(deck)) for _ in range(math.ceil(count / len(deck))))
        return [name for shuffled in rounds for name in shuffled][:count]

    @contextmanager
    def _victim(self, queue: str) -> Iterator[str]:
        """A tool worker is struck at the worst moment: the ERP has made its write, and not yet said so."""
        anyone = self._chance.choice(WORKERS[queue])
        with self._world.erp.catching_a_write(_SECONDS_TO_AWAIT_A_WRITE if queue == "tools" else 0) as sender:
            yield next(
                (name for name in WORKERS[queue] if self._deployment.process(name).pid == sender), anyone
            )

    def _kill(self, queue: str) -> None:
        with self._victim(queue) as name:
            self._deployment.kill(name)
        self._deployment.start(name)

    def _kill_web(self) -> None:
        """If it can, it strikes while an outside agent waits for the outcome of a write."""
        give_up_at = time.monotonic() + _SECONDS_TO_AWAIT_A_WRITE
        while self._people.outsiders.longest_wait() < _SECONDS_OF_A_WAIT and time.monotonic() < give_up_at:
            time.sleep(0.01)
        self._people.outsiders.note_a_kill()
        self._deployment.restart("web")

    def _freeze(self, queue: str) -> None:
        with self._victim(queue) as name:
            self._people.frozen.append(spell := [time.monotonic(), math.inf])
            (process := self._deployment.process(name)).send_signal(signal.SIGSTOP)
        try:
            time.sleep(self._world.lease + _SECONDS_PAST_THE_LEASE)
        finally:
            process.send_signal(signal.SIGCONT)
            spell[1] = time.monotonic()

    def _empty_redis(self) -> None:
        self._deployment.redis.stop()
        time.sleep(self._chance.uniform(0, self._world.lease))
        self._deployment.redis.start()

    def _crash_postgres(self) -> None:
        with self._world.erp.catching_a_write(_SECONDS_TO_AWAIT_A_WRITE):
            self._deployment.postgres.stop()
        self._deployment.postgres.start()

    def _repeat_wake_ups(self) -> None:
        """For work that is due, held or waiting, and for work that is done."""
        rows = self._world.rows(
            "(SELECT task, subject FROM work ORDER BY holder, due_at LIMIT 40) UNION ALL "
            f"(SELECT '{Task.CALL}', id FROM calls WHERE effect <> 'read' ORDER BY created_at DESC LIMIT 10)"
        )
        with closing(Broker(self._deployment.redis.url)) as broker:
            broker.publish(
                [WakeUp(TENANT, Task(row["task"]), row["subject"]) for row in rows or () for _ in range(2)]
            )

    def _spoil_model(self, *statuses: int | None) -> None:
        for status in statuses:
            self._world.agent.spoil_next(status)

    def _spoil_erp(self, *mishaps: Mishap) -> None:
        for mishap in mishaps:
            self._world.erp.spoil_next(mishap)

    def _fail_slack(self) -> None:
        for method in ("chat.postMessage", "chat.update", "conversations.replies"):
            self._world.slack.fail_next(method, status=503)
        self._world.slack.fail_next("chat.postMessage", retry_after=1)

    def _drop_slack(self) -> None:
        for method in ("chat.postMessage", "chat.postMessage", "chat.postMessage", "chat.update"):
            self._world.slack.drop_next(method)
