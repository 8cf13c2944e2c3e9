"""Those who ask, approve and operate. Like Slack, and like people, they try again until they are heard."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http.client import HTTPException
from typing import Any

import httpx2

from benchmarks.chaos.approvers import BUTTONS, Approvers, parts_on
from benchmarks.chaos.erp import receipt
from benchmarks.chaos.outsiders import Outsiders
from benchmarks.chaos.questions import Question, order_in
from benchmarks.chaos.world import ASKER, World

_UNHEARD = (OSError, HTTPException, httpx2.TransportError)
_SECONDS_TO_READ_A_CARD = 0.2
_ROUND_SECONDS = 0.25
_RULING_MARGIN_SECONDS = 3


class People:
    def __init__(self, world: World) -> None:
        self.asked: list[Question] = []
        self.threads: dict[str, str] = {}
        """The `ts` of each question in Slack, by order."""
        self.approvers = Approvers(world.slack)
        self.rulings = {True: 0, False: 0}
        self.frozen: list[list[float]] = []
        """When each freeze or lost link began and ended, which an operator would see on the Queues page."""
        self.outsiders = Outsiders(world)
        self._world = world
        self._by_order: dict[str, Question] = {}
        self._in_thread: dict[str, Question] = {}
        self._recent: deque[Callable[[], int]] = deque(maxlen=8)
        self._heard: set[str] = set()
        self._newest_post = ""
        self._growing: list[tuple[Question, Any]] = []
        """A batch's cards that lacked some of its calls when they were read. A slow one joins later."""
        self._decisions: dict[str, list[Callable[[], int]]] = defaultdict(list)
        self._undone: set[str] = set()
        """The approvals that waited in a restored backup. Their cards may have been decided since."""
        self._in_doubt_since: dict[tuple[str, int], float] = {}
        self._gone_home = threading.Event()
        self._hands = ThreadPoolExecutor(24)
        self._errands: list[Future[None]] = []

    def __enter__(self) -> "People":
        jobs = (self._read_cards, self._operate, self._decide_again)
        self._rounds = [self._hands.submit(self._keep_on, job) for job in jobs]
        return self

    def __exit__(self, *_: object) -> None:
        self._gone_home.set()
        self._hands.shutdown(cancel_futures=True)
        self.outsiders.close()

    def are_busy(self) -> bool:
        """Raises whatever went wrong on their threads."""
        for errand in [*self._rounds, *self._errands]:
            if errand.done():
                errand.result()
                self._errands.remove(errand)
        return bool(self._errands)

    def ask(self, question: Question) -> None:
        self.asked.append(question)
        self._by_order[question.order] = question
        if question.door:
            self._errands.append(self.outsiders.take(question))
            return
        if question.channel:
            ts = self.threads[question.order] = self._world.slack.new_ts()
            self._in_thread[ts] = question
        self._errands.append(self._hands.submit(self._ask_until_heard, question))

    def are_all_heard(self) -> bool:
        """Whether Sayso has acknowledged every question that was put to it."""
        return self._heard >= {question.order for question in self.asked if not question.door}

    def are_outsiders_done(self) -> bool:
        return all(question.order in self.outsiders.endings for question in self.asked if question.door)

    def redo_decisions(self, approvals: set[str]) -> None:
        """After a restore, decide again on those of its waiting approvals whose cards have been seen."""
        self._undone = approvals

    def question_on(self, order: str) -> Question | None:
        return self._by_order.get(order)

    def subject_of(self, post: Any) -> Question | None:
        """An outside agent has no thread, so its cards come as direct messages, which name the order."""
        return self._in_thread.get(post.thread_ts) or self._by_order.get(order_in(post.all_text) or "")

    def repeat_themselves(self) -> None:
        """The latest questions and clicks arrive twice more, at once."""
        for message in list(self._recent):
            self._errands += [self._hands.submit(self._until_heard, message) for _ in range(2)]

    def _keep_on(self, job: Callable[[], None]) -> None:
        while not self._gone_home.wait(_ROUND_SECONDS):
            with suppress(*_UNHEARD):
                job()

    def _ask_until_heard(self, question: Question) -> None:
        self._insist(partial(self._put, question))
        self._heard.add(question.order)

    def _insist(self, message: Callable[[], int]) -> None:
        self._recent.append(message)
        self._until_heard(message)

    def _until_heard(self, message: Callable[[], int]) -> None:
        while not self._gone_home.is_set():
            with suppress(*_UNHEARD):
                if (status := message()) < 300:
                    return
                if status != 503:
                    raise RuntimeError(f"Sayso answered {status} to {message}.")
            time.sleep(_ROUND_SECONDS)

    def _put(self, question: Question) -> int:
        world, text = self._world, question.text
        if question.channel:
            return int(
                world.slack.mention(ASKER, text, question.channel, ts=self.threads[question.order]).status
            )
        return int(
            world.request("asker", "POST", "/v1/runs", question.order, json={"input": text}).status_code
        )

    def _read_cards(self) -> None:
        slack, posts = self._world.slack, []
        with slack.lock:
            for message in reversed(slack.history.values()):
                if message.user == slack.bot_user_id:
                    if message.ts <= self._newest_post:
                        break
                    posts.append(replace(message))
            self._newest_post = posts[0].ts if posts else self._newest_post
            for question, card in list(self._growing):
                latest = slack.history.get((card.channel, card.ts), card)
                if parts_on(question, latest) > parts_on(question, card):
                    self._growing.remove((question, card))
                    posts.append(replace(latest))
        for post in reversed(posts):
            if BUTTONS.intersection(post.action_ids):
                self._errands.append(self._hands.submit(self._decide, post))

    def _decide(self, card: Any) -> None:
        time.sleep(_SECONDS_TO_READ_A_CARD)
        if (question := self.subject_of(card)) is None:
            raise RuntimeError(f"Nobody asked for this card: {card.all_text}")
        if len(parts_on(question, card)) < len(question.parts):
            self._growing.append((question, card))
        self._decisions[question.order].append(decision := self.approvers.decide(question, card))
        self._insist(decision)

    def _decide_again(self) -> None:
        if not (undone := self._undone):
            return
        listing = self._world.request(
            "operator", "GET", "/v1/approvals", params={"status": "pending", "limit": 500}
        )
        if listing.is_success:
            waiting = [each for each in listing.json()["items"] if each["id"] in undone]
            undone &= {each["id"] for each in waiting}
            for order in {each["arguments"]["order_id"] for each in waiting}:
                for decision in list(self._decisions[order]):
                    decision()

    def _operate(self) -> None:
        listing = self._world.request("operator", "GET", "/v1/calls", params={"status": "unknown"})
        for call in listing.json()["items"] if listing.is_success else ():
            order, now = call["arguments"]["order_id"], time.monotonic()
            since = self._in_doubt_since.setdefault((call["id"], call["attempts"]), now)
            happened = self._world.erp.has_made(call["arguments"])
            if now >= (since + self._world.lease if happened else self._surely_over_at(since)):
                ruling = {"happened": happened, "result": receipt(order) if happened else None}
                reply = self._world.request(
                    "operator", "POST", f"/v1/calls/{call['id']}/resolve", json=ruling
                )
                self.rulings[happened] += reply.is_success

    def _surely_over_at(self, in_doubt_since: float) -> float:
        """A worker that was frozen at the time may yet wake, and send the write."""
        thaws = (ended for began, ended in self.frozen if began <= in_doubt_since)
        return max(in_doubt_since, max(thaws, default=-math.inf)) + self._world.lease + _RULING_MARGIN_SECONDS
