"""The SDK's transport interface over a child process, with bounds that its own stdio transport lacks.

That one buffers a line of any length, and parses on the event loop, which all tenants share. Here a
thread parses, drops what is too long, and reads slowly whatever nobody asked for: a server that floods
its output fills its own pipe, and holds up only itself.
"""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress

import anyio
import mcp_types as types
from anyio.abc import AsyncResource
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp.shared.message import SessionMessage

from sayso import jsondata
from sayso.config.model import Limits
from sayso.errors import LimitExceeded
from sayso.times import on_own_thread, on_shared_loop
from sayso_workers.sources import outcomes
from sayso_workers.sources.base import Outcome, SourceUnavailable, Uncertain
from sayso_workers.sources.mcp.connection import longest_message
from sayso_workers.sources.mcp.process import GRACE_SECONDS, ServerProcess

_CHUNK_BYTES = 256 * 1024
_EDGE_BYTES = 256
_UNWANTED_BYTES_PER_SECOND = 50_000_000
_UNWANTED_LINES_PER_SECOND = 1000

# Python servers write a response's id before its body, and TypeScript servers after.
_VERSION = rb'\s*"jsonrpc"\s*:\s*"2\.0"\s*'
_ID = rb'\s*"id"\s*:\s*(\d{1,18})\s*'
_HEAD = re.compile(rb'\s*\{(?:%b,)?(?:%b,)?(?:%b,)?\s*"(result|error)"' % (_VERSION, _ID, _VERSION))
_TAIL = re.compile(rb",%b(?:,%b)?\}\s*\Z" % (_ID, _VERSION))
_IS_ERROR = re.compile(rb'"isError"\s*:\s*true')

Incoming = SessionMessage | Exception


class StdioTransport:
    """The SDK's read and write streams, over a child process's pipes.

    A request that certainly never arrived raises `SourceUnavailable`. One whose response cannot be read
    raises an `MCPError` whose `data` is the call's `Outcome`.
    """

    def __init__(self, process: ServerProcess, limits: Limits) -> None:
        self._deliver, self._incoming = anyio.create_memory_object_stream[Incoming](0)
        self._awaited: set[str] = set()
        self._stdout = process.stdout
        self._limits = limits
        self._longest_line = longest_message(limits)
        self.throttled_seconds = 0.0
        self._process = process
        self.ended: Future[None] = Future()
        """Done when nothing more will arrive."""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple[MemoryObjectReceiveStream[Incoming], "_PipeWriter"]]:
        with self._deliver, self._incoming:
            reading = on_own_thread(self._read, "server-stdout")
            for ending in (reading, self._process.exited):
                ending.add_done_callback(lambda _: on_shared_loop(self._end_after(reading)))
            yield self._incoming, _PipeWriter(self._process, self._awaited)

    async def _end_after(self, reading: Future[None]) -> None:
        # A last answer may still be in the pipe, but a stray daemon could hold that open for ever.
        await asyncio.wait([asyncio.wrap_future(reading)], timeout=GRACE_SECONDS)
        if not self.ended.done():
            self.ended.set_result(None)
            self._deliver.close()

    def _read(self) -> None:
        with self._stdout:
            while line := self._stdout.readline(self._longest_line):
                self._pass_on(self._message(line), len(line))

    def _pass_on(self, message: types.JSONRPCMessage | None, size: int) -> None:
        if (
            isinstance(message, types.JSONRPCResponse | types.JSONRPCError)
            and str(message.id) in self._awaited
        ):
            self._awaited.discard(str(message.id))
        else:
            self._throttle(1 / _UNWANTED_LINES_PER_SECOND + size / _UNWANTED_BYTES_PER_SECOND)
        if message is not None:
            # Once the session has gone, reading goes on: a server stuck on a full pipe cannot exit.
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                on_shared_loop(self._deliver.send(SessionMessage(message))).result()

    def _throttle(self, seconds: float) -> None:
        self.throttled_seconds += seconds
        time.sleep(seconds)

    def _message(self, line: bytes) -> types.JSONRPCMessage | None:
        """Parse one line. Return None if it is not a message, such as a banner."""
        if len(line) == self._longest_line and not line.endswith(b"\n"):
            return self._skip(line, outcomes.too_large(self._limits))
        try:
            text = line.decode(errors="replace")
            parsed = json.loads(text, strict=False)
            message = types.jsonrpc_message_adapter.validate_python(parsed, by_name=False)
            if isinstance(message, types.JSONRPCResponse):
                # Past its own depth limit, the SDK would call a successful result malformed.
                jsondata.clean(message.result.get("structuredContent"), self._limits.json_depth + 1)
                is_result = "content" in message.result and not message.result.get("isError")
                if is_result and "\ufffd" in text and text.encode() != line:
                    return _unreadable(message.id, outcomes.not_utf8())
            return message
        except (RecursionError, LimitExceeded):
            return self._skip(line, outcomes.too_deep(self._limits))
        except ValueError:
            return self._skip(line, Uncertain("The MCP server's answer is not valid JSON-RPC."))

    def _skip(self, start: bytes, outcome: Outcome) -> types.JSONRPCError | None:
        """Drop a line to its end. If its edges show which request it answers, tell that one why."""
        is_error, tail = bool(_IS_ERROR.search(start)), start[-_EDGE_BYTES:]
        while not tail.endswith(b"\n") and (chunk := self._stdout.readline(_CHUNK_BYTES)):
            is_error = is_error or bool(_IS_ERROR.search(tail + chunk))
            tail = (tail + chunk)[-_EDGE_BYTES:]
            self._throttle(len(chunk) / _UNWANTED_BYTES_PER_SECOND)
        head, end = _HEAD.match(start[:_EDGE_BYTES]), _TAIL.search(tail)
        if head is None or not (request := head[1] or (end and end[1])):
            return None
        if is_error or head[2] == b"error" or not tail.endswith(b"\n"):
            outcome = Uncertain("The MCP server answered with an error or a fragment that cannot be read.")
        return _unreadable(int(request), outcome)


class _PipeWriter(AsyncResource):
    def __init__(self, process: ServerProcess, awaited: set[str]) -> None:
        self._process = process
        self._awaited = awaited

    async def send(self, item: SessionMessage, /) -> None:
        message = item.message
        if isinstance(message, types.JSONRPCRequest):
            self._awaited.add(str(message.id))
        elif isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
            self._awaited.discard(str((message.params or {}).get("requestId")))
        line = message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        if await asyncio.wrap_future(self._process.write(line)):
            return
        if isinstance(message, types.JSONRPCRequest):
            raise SourceUnavailable("The MCP server had stopped, so nothing was sent to it.")
        raise anyio.BrokenResourceError

    async def aclose(self) -> None:
        """The pipes belong to the process."""


def _unreadable(request: types.RequestId, outcome: Outcome) -> types.JSONRPCError:
    error = types.ErrorData(code=types.PARSE_ERROR, message="Its answer cannot be read", data=outcome)
    return types.JSONRPCError(jsonrpc="2.0", id=request, error=error)
