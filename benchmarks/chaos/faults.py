"""The faults. An outage returns once its servers are back, and a mishap waits for the next requests."""

import math
import random
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from operator import attrgetter

from benchmarks.chaos import watching
from benchmarks.chaos.erp import Mishap, Request
from benchmarks.chaos.people import People
from benchmarks.chaos.world import TENANT, WORKERS, Gap, World
from sayso.models import Task, WakeUp
from sayso.queue.broker import Broker
from tests.support.link import Link

_SECONDS_TO_AWAIT_A_WRITE = 3
_SECONDS_PAST_THE_LEASE = 1
_SECONDS_OF_A_WAIT = 0.3
# A failover and a restore copy the whole database, so they come only in every third round.
_ROUNDS_TO_A_COPY = 3

Ask = Callable[[], None]


class Faults:
    def __init__(self, world: World, people: People, chance: random.Random) -> None:
        self._world, self._people, self._chance = world, people, chance
        self._deployment = world.deployment
        self._outages: dict[str, Callable[[], None]] = {
            "step worker killed": partial(self._kill, "steps"),
            "tool worker killed": partial(self._kill, "tools"),
            "web process killed": self._kill_web,
            "step worker frozen": partial(self._freeze, "steps"),
            "tool worker frozen": partial(self._freeze, "tools"),
            "tool worker frozen before a write": self._freeze_before_a_write,
            "Redis restarted empty": self._empty_redis,
            "Redis failed over": self._replace_redis,
            "PostgreSQL crashed": self._crash_postgres,
            **{
                f"link to {server} {state}": partial(self._break_links, server, how)
                for server in world.links
                for state, how in (("cut", Link.cut), ("silent", Link.silence))
            },
        }
        self._planned: dict[str, Callable[[Ask], None]] = {
            "PostgreSQL failed over": self._fail_over,
            "PostgreSQL restored": self._restore,
        }
        """Outages that have something to do before the questions come."""
        self._mishaps: dict[str, Callable[[], None]] = {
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
        names = (*self._outages, *self._planned, *self._mishaps)
        if not (deck := [name for name in names if re.search(only, name)]):
            raise ValueError(f"No fault's name matches {only!r}.")
        quick, drawn = [name for name in deck if name not in self._planned], list[str]()
        for number in range(count):
            kinds = quick if quick and number % _ROUNDS_TO_A_COPY else deck
            drawn += self._chance.sample(kinds, len(kinds))
        return drawn[:count]

    def strike(self, name: str, ask: Ask) -> bool:
        """Have the questions asked, so that they meet the fault. Return whether it was an outage."""
        if name in self._mishaps:
            self._mishaps[name]()
            ask()
        elif name in self._planned:
            self._planned[name](ask)
        else:
            ask()
            self._outages[name]()
        return name not in self._mishaps

    @contextmanager
    def _victim(self, queue: str, at: Callable[[Request], bool] = attrgetter("is_write")) -> Iterator[str]:
        """A tool worker is struck at the worst moment: the ERP has made its write, and not yet said so."""
        anyone = self._chance.choice(WORKERS[queue])
        with self._world.erp.catching(at) as trap:
            sender = trap.sender(_SECONDS_TO_AWAIT_A_WRITE if queue == "tools" else 0)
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

    def _freeze(self, queue: str, at: Callable[[Request], bool] = attrgetter("is_write")) -> None:
        with self._victim(queue, at) as name:
            self._people.frozen.append(spell := [time.monotonic(), math.inf])
            (process := self._deployment.process(name)).send_signal(signal.SIGSTOP)
        try:
            time.sleep(self._world.lease + _SECONDS_PAST_THE_LEASE)
        finally:
            process.send_signal(signal.SIGCONT)
            spell[1] = time.monotonic()

    def _freeze_before_a_write(self) -> None:
        """It has checked an approved purchase. Another worker sends that, and the fence must stop this."""
        clicks = self._people.approvers.clicks
        self._freeze(
            "tools", lambda read: read.tool == "check_stock" and bool(clicks[read.arguments["order_id"]])
        )

    def _break_links(self, server: str, how: Callable[[Link], None]) -> None:
        """Those of one worker, while the others go on, or those of every process."""
        links, queue = self._world.links[server], self._chance.choice([*WORKERS, None])
        seconds = self._chance.uniform(1, 3 * self._world.lease)
        with self._victim(queue or "tools") as name:
            self._people.frozen.append(spell := [time.monotonic(), math.inf])
            for link in (broken := [links[name]] if queue else list(links.values())):
                how(link)
        time.sleep(seconds)
        for link in broken:
            link.mend()
        spell[1] = time.monotonic()

    def _empty_redis(self) -> None:
        self._deployment.redis.stop()
        time.sleep(self._chance.uniform(0, self._world.lease))
        self._deployment.redis.start()

    def _replace_redis(self) -> None:
        """New connections reach an empty server, and the old ones stay silent for good."""
        links, redis = self._world.links["Redis"].values(), self._deployment.redis
        for link in links:
            link.silence()
        redis.stop()
        redis.start()
        for link in links:
            link.redirect(redis.port)

    def _crash_postgres(self) -> None:
        with self._victim("tools"):
            self._deployment.postgres.primary.stop()
        self._deployment.postgres.primary.start()

    def _fail_over(self, ask: Ask) -> None:
        """The standby stops hearing from the primary first. Then so does Sayso, for good."""
        cluster = self._deployment.postgres
        stream = cluster.add_standby(synchronous=self._world.without != "synchronous-standby")
        ask()
        with self._victim("tools"):
            stream.silence()
        time.sleep(self._chance.uniform(0.5, 1.5))
        with cluster.failing_over():
            self._deployment.ledger.engine.dispose()  # or our own wait would count as Sayso's
            time.sleep(self._chance.uniform(0, self._world.lease))

    def _restore(self, ask: Ask) -> None:
        """Back up while runs are open, let them go on, and then restore as the operations guide says.

        A restore loses what was asked after the backup, so nothing is. Nor can it recognise an outside
        agent's call from after the backup, so those agents have their answers before it.
        """
        world, people, server = self._world, self._people, self._deployment.postgres.primary

        def is_held_back(read: Request) -> bool:
            question = people.question_on(order := read.arguments["order_id"])
            return read.tool == "read_order" and bool(question and (question.door or int(order) % 2))

        watching.wait_until(people.are_outsiders_done)
        with world.erp.catching(is_held_back):
            ask()
            watching.wait_until(people.are_all_heard)
            began, backup = time.time(), server.dump(self._deployment.ledger.engine.url.database)
        time.sleep(self._chance.uniform(1, 4))
        watching.wait_until(people.are_outsiders_done)
        self._deployment.kill()
        self._deployment.ledger.engine.dispose()
        self._deployment.postgres.restore(backup)
        world.gaps.append(Gap(began, time.time()))
        waiting = self._deployment.sql("SELECT id FROM approvals WHERE status = 'pending'")
        people.redo_decisions({row["id"] for row in waiting})
        self._deployment.start()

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
