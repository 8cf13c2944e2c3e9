"""Outside agents, on the real clients: the MCP SDK for `/mcp`, and `sayso.Client` for `/v1/calls`.

Each reads its order, and makes one write. When a request times out or its connection breaks, it sends the
write again. It is also as careless as a model may be: it sends a write that is pending again instead of
waiting for it, changes its session, and sends some writes twice at once.
"""

import asyncio
import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import anyio
import httpx2
import mcp
from mcp.client.oauth import BearerAuth

import sayso
from benchmarks.chaos.questions import Door, Question
from benchmarks.chaos.world import World
from sayso.client.replies import Call
from sayso.errors import RequestFailed
from sayso.models import WAIT_TOOL

_PAUSE_SECONDS = 0.25
_MCP_MODES = {Door.MCP: "auto", Door.OLDER_MCP: "legacy"}
# The first is shorter than the agent's `hold`, so that client gives up before it is answered.
_MCP_TIMEOUTS = (1, 30)
# The last is the SDK's own, when an answer arrives just after it has given up.
_BROKEN = (mcp.MCPError, httpx2.HTTPError, anyio.BrokenResourceError)
_RIGHT_STATUSES = ("succeeded", "replayed", "failed", "rejected")


class _Unanswered(Exception):
    """The client does not know whether its call was stored."""


class _Forgotten(Exception):
    """Sayso no longer knows a call that it had stored."""


class _Dismissed(Exception):
    """The trial is over."""


class Outsiders:
    def __init__(self, world: World) -> None:
        self.endings: dict[str, dict[str, str]] = {}
        """By order: what the agent told its user in the end, in the shape of a run."""
        self.tallies = Counter[str]()
        logging.getLogger("mcp").setLevel(logging.CRITICAL)  # it prints every broken connection
        self._world = world
        self._waiting_since: dict[object, float] = {}
        self._clients = {
            token: sayso.Client(world.deployment.url, token, retries=0) for token in world.agent_tokens
        }
        self._lock = threading.Lock()
        self._dismissed = threading.Event()
        self._hands, self._second_hands = ThreadPoolExecutor(64), ThreadPoolExecutor(64)

    def close(self) -> None:
        self._dismissed.set()
        for hands in (self._hands, self._second_hands):
            hands.shutdown(cancel_futures=True)
        for client in self._clients.values():
            client.close()

    def take(self, question: Question) -> Future[None]:
        return self._hands.submit(self._work_on, question)

    def longest_wait(self) -> float:
        """In seconds, of the requests about a write that are open now."""
        with self._lock:
            return time.monotonic() - min(self._waiting_since.values(), default=time.monotonic())

    def note_a_kill(self) -> None:
        with self._lock:
            self.tallies["waits cut by a kill"] += len(self._waiting_since)

    def _work_on(self, question: Question) -> None:
        try:
            self.endings[question.order] = self._ending_of(question)
        except _Forgotten:
            self.endings[question.order] = {"answer": "", "stop_reason": "forgotten"}

    def _ending_of(self, question: Question) -> dict[str, str]:
        order, chance = {"order_id": question.order}, random.Random(question.order)
        write = ("order_part", order | {"part": question.parts[0]})
        if not question.kind.is_purchase:
            write = ("add_note", order)
        self._until_settled(question, "read_order", order)
        twin = (
            self._second_hands.submit(self._until_settled, question, *write)
            if chance.random() < 0.3
            else None
        )
        calls = [self._until_settled(question, *write), *([twin.result()] if twin else [])]
        # Two requests that are told different things cannot both agree with the ERP, so neither counts.
        outcomes = {"updated" if call.has_result else "unchanged" for call in calls}
        return {
            "answer": f"Order {question.order} is {outcomes.pop()}." if len(outcomes) == 1 else "",
            "stop_reason": next(
                (call.status for call in calls if call.status not in _RIGHT_STATUSES), "accepted"
            ),
        }

    def _until_settled(self, question: Question, tool: str, arguments: dict[str, str]) -> Call:
        chance, pending = random.Random(), None
        # Four tokens at a time are in use, so that sessions also end, as those from before a failover should.
        tokens, number = self._world.agent_tokens, int(question.order)
        token = tokens[(number // 100 * 4 + number % 4) % len(tokens)]
        send = self._over_mcp if question.door in _MCP_MODES else self._over_http
        while not self._dismissed.is_set():
            try:
                with self._counted(tool):
                    call = send(question, token, tool, arguments, pending, chance)
            except _Unanswered:
                pending = None
                time.sleep(_PAUSE_SECONDS)
                continue
            with self._lock:
                self.tallies["retries that joined"] += call.joined
            if call.is_settled:
                return call
            pending = chance.choice([call.id, None])
        raise _Dismissed

    @contextmanager
    def _counted(self, tool: str) -> Iterator[None]:
        if tool == "read_order":
            yield
            return
        with self._lock:
            self._waiting_since[request := object()] = time.monotonic()
        try:
            yield
        except _Unanswered:
            with self._lock:
                self.tallies["writes left unanswered"] += 1
            raise
        finally:
            with self._lock:
                del self._waiting_since[request]

    def _over_http(
        self,
        question: Question,
        token: str,
        tool: str,
        arguments: dict[str, str],
        pending: str | None,
        chance: random.Random,
    ) -> Call:
        client, session = self._clients[token], f"{question.order}-{chance.randrange(2)}"
        key = f"{tool}-{question.order}" if question.door is Door.HTTP_WITH_KEY else None
        try:
            if pending:
                return client.get_call(pending, wait=2)
            return client.call(tool, arguments, session=session, idempotency_key=key)
        except RequestFailed as error:
            if error.status == 404:
                raise _Forgotten from error
            if error.status not in (None, 503):
                raise
            raise _Unanswered from error

    def _over_mcp(
        self,
        question: Question,
        token: str,
        tool: str,
        arguments: dict[str, str],
        pending: str | None,
        chance: random.Random,
    ) -> Call:
        name, given = (WAIT_TOOL, {"id": pending}) if pending else (tool, arguments)

        async def exchange() -> Any:
            url, mode = f"{self._world.deployment.url}/mcp", _MCP_MODES[question.door or Door.MCP]
            async with mcp.Client(url, auth=BearerAuth(token), mode=mode) as client:
                return await client.call_tool(name, given, read_timeout_seconds=chance.choice(_MCP_TIMEOUTS))

        try:
            result = asyncio.run(exchange())
        except* _BROKEN as errors:
            raise _Unanswered from errors
        if result.structured_content is not None:
            return Call.model_validate(result.structured_content)
        if "no such call" in (text := result.content[0].text):
            raise _Forgotten
        if "Try again" not in text:
            raise RuntimeError(f"Sayso answered {name} on order {question.order} with: {text}")
        raise _Unanswered
