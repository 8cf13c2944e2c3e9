"""One session with an MCP server, over any transport, and the outcome of each answer.

The session lives on the shared event loop, and threads use it.
"""

import asyncio
import json
import re
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from time import monotonic

import httpx2
import mcp_types as types
from mcp import Client, ConnectionClosedError, MCPError
from mcp.client import Transport

from sayso.config.model import Limits
from sayso.redaction import scrub
from sayso.times import finishes_within, on_shared_loop
from sayso_workers.sources import base, outcomes
from sayso_workers.sources.mcp.listing import Listing, read_pages, set_faults_aside

LISTING_FRESH_SECONDS = 5.0
LISTING_SECONDS = 15.0


class McpConnection:
    def __init__(
        self, transport: Transport, limits: Limits, *, probes: bool = True, has_one_stream: bool = False
    ) -> None:
        """Without `probes`, it begins with the older handshake instead of `server/discover`.

        If all answers come on one stream, a call that loses its answer shows that the session is over.
        """
        self._has_one_stream = has_one_stream
        self._limits = limits
        # The SDK's check of results would run on the shared loop, and turn a call that ran into an error.
        self._client = Client(
            transport,
            mode="auto" if probes else "legacy",
            cache=None,
            validate_tool_results=False,
            message_handler=self._on_message,
            middleware=[set_faults_aside],
        )
        self._closing = asyncio.Event()
        self._listing: asyncio.Task[Listing] | None = None
        self._listing_expires = 0.0
        self._waiting: set[Future[object]] = set()
        self.is_broken = False
        """It will never answer again, so it should be replaced."""
        self.opened: Future[bool] = Future()
        self.failure = "The connection to the MCP server was closed."
        """Why it did not open."""
        self.closed = on_shared_loop(self._hold_open())

    def tools(self, seconds: float) -> Listing:
        if monotonic() < self._listing_expires and (known := self._listing) and known.done():
            return known.result()
        listing = on_shared_loop(self._fresh_listing())
        if not finishes_within(listing, seconds):
            listing.cancel()
            raise base.SourceUnavailable("The MCP server did not list its tools in time.")
        return listing.result()

    def call(self, tool: types.Tool, invocation: base.Invocation, deadline: float) -> base.Outcome:
        # A cancelled request is never answered, so while someone wants a late answer it is left running.
        patience = deadline - monotonic() + (base.LATE_ANSWER_SECONDS if invocation.on_late_outcome else 0)
        sending = on_shared_loop(self._send(invocation, patience))
        self._waiting.add(sending)
        try:
            return outcomes.outcome_by(
                deadline, sending, invocation, lambda answer: outcome_of(answer, tool, self._limits)
            )
        finally:
            self._waiting.discard(sending)

    def close(self) -> None:
        self.is_broken = True
        on_shared_loop(self._close())

    async def _close(self) -> None:
        self._closing.set()
        if not self.opened.done():
            self.closed.cancel()  # it is waiting on the handshake

    async def _hold_open(self) -> None:
        """Keep the session open until it is closed. Its cancel scopes need one task to enter and leave it."""
        try:
            async with self._client:
                watching = asyncio.create_task(self._watch_for_changes())
                self.opened.set_result(True)
                await self._closing.wait()
                watching.cancel()
        except Exception as error:  # noqa: BLE001 - whoever waits is told through `opened`, or by their request
            self.failure = explain(error)
        finally:
            self.is_broken = True
            if not self.opened.done():
                self.opened.set_result(False)

    async def _send(self, invocation: base.Invocation, patience: float) -> object:
        if self.is_broken:
            return base.SourceUnavailable("The MCP server had stopped, so nothing was sent to it.")
        try:
            # `Client.call_tool` would send the call again for some answers. The session never does.
            async with asyncio.timeout(patience):
                return await self._client.session.call_tool(
                    invocation.name, invocation.arguments, allow_input_required=True
                )
        except Exception as error:  # noqa: BLE001 - `outcome_of` judges it
            # The transport learns of it later, and the next call would be in doubt for nothing.
            if self._has_one_stream and isinstance(error, ConnectionClosedError):
                self.is_broken = True
            return error

    async def _fresh_listing(self) -> Listing:
        if self._listing is None or (self._listing.done() and monotonic() >= self._listing_expires):
            self._listing_expires = 0.0
            self._listing = asyncio.create_task(self._list_tools())
            self._listing.add_done_callback(asyncio.Task.exception)  # all who waited may have given up
        return await asyncio.shield(self._listing)

    async def _list_tools(self) -> Listing:
        try:
            async with asyncio.timeout(LISTING_SECONDS):
                tools = await read_pages(self._client)
        except TimeoutError:
            # It is stuck, unless it serves one request at a time and is busy with a call.
            self.is_broken = self.is_broken or not self._waiting
            raise base.SourceUnavailable("The MCP server did not list its tools in time.") from None
        except (MCPError, base.SourceUnavailable) as error:
            problem = f"The MCP server did not list its tools. {explain(error)}"
            raise base.SourceUnavailable(outcomes.bounded(problem)) from None
        except Exception as error:
            raise base.SourceUnavailable("The MCP server's list of tools cannot be understood.") from error
        self._listing_expires = monotonic() + LISTING_FRESH_SECONDS
        return tools

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._listing = None

    async def _watch_for_changes(self) -> None:
        """Subscribe to changes of the tool list. Since the 2026 revision, only subscribers hear of them."""
        with suppress(Exception):  # an older server, or a lost stream: the listing still expires
            if (tools := self._client.server_capabilities.tools) and tools.list_changed:
                async with self._client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._listing = None


# These usually turn a request away. But the SDKs also pass them on when a tool raises them, after a commit.
_REFUSALS = (types.INVALID_PARAMS, types.INVALID_REQUEST, types.METHOD_NOT_FOUND)

# All that the SDK keeps of an `HttpFault` in the middle of a stream is its text, after this.
_STREAM_FAILED = "SSE stream failed: "

# The Python SDK reports a crash as `is_error` too, but with none of the tool's own words after its prefix.
_PREFIX = r"Error executing tool \S*[^\s:]"
_RESOURCE_CRASH = r"Error (?:reading resource|creating resource from template) \S*[^\s:]"
_CRASH = re.compile(rf"(?:{_PREFIX}: )*(?:{_PREFIX}|{_RESOURCE_CRASH})")


class HttpFault(httpx2.SSEError):
    """Carries a request's outcome through the SDK, which does not try to resume after an `SSEError`."""

    def __init__(self, outcome: base.Failed | base.Uncertain) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


def longest_message(limits: Limits) -> int:
    """Return the most bytes to read for one message. A result travels twice: as text and as structure."""
    return 4 * limits.result_bytes + 1024 * 1024


def explain(error: Exception) -> str:
    """Describe why a request other than a tool call failed."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    outcome = _from_error(error)
    return "Its answer cannot be read." if isinstance(outcome, base.Succeeded) else outcome.message


def outcome_of(answer: object, tool: types.Tool, limits: Limits) -> base.Outcome:
    """Judge a call by `answer`, which is what the SDK returned for it, or what it raised."""
    if isinstance(answer, Exception):
        return _from_error(answer)
    if not isinstance(answer, types.CallToolResult):
        # Answering would mean sending the call again.
        return base.Uncertain("The tool stopped to ask for more input, which Sayso does not give.")
    if answer.is_error:
        message = outcomes.bounded(_text(answer))
        if _CRASH.fullmatch(message):
            return base.Uncertain("The tool crashed inside the MCP server.")
        return base.Failed(message or "The tool reported an error.", possibly_done=True)
    result, schema = answer.structured_content, tool.output_schema
    if result is None and schema is None:
        return (
            outcomes.from_text(_text(answer), limits, strict=True) if answer.content else base.Succeeded(None)
        )
    if result is None and (text := _text(answer)).strip() not in ("", "null"):
        # Nothing has checked it, so it is not parsed: text has no fields that could vouch for a target.
        return replace(outcomes.succeeded(text, limits), is_unchecked=True)
    outcome = outcomes.succeeded(result["result"] if result and _is_wrapped(answer, tool) else result, limits)
    if schema is None or outcome.unusable:
        return outcome
    return outcomes.schema_breach(result, schema) or outcome


def _from_error(error: Exception) -> base.Outcome:
    if isinstance(error, base.SourceUnavailable):
        return base.Failed(str(error), transient=True)
    if isinstance(error, TimeoutError):
        return base.Uncertain("The tool did not answer in time, and was asked to stop.", ended=False)
    if isinstance(fault := error if isinstance(error, HttpFault) else error.__cause__, HttpFault):
        return fault.outcome
    if isinstance(error, ConnectionClosedError):
        return base.Uncertain("The MCP server stopped before it answered.")
    if not isinstance(error, MCPError):
        return base.Uncertain(f"The MCP server's answer cannot be understood ({type(error).__name__}).")
    if isinstance(error.data, base.Outcome):
        return error.data
    if error.message.startswith(_STREAM_FAILED):
        return base.Uncertain(outcomes.bounded(error.message.removeprefix(_STREAM_FAILED)))
    if error.code == types.PARSE_ERROR:  # the SDK's message quotes a shortened piece of the answer
        return base.Uncertain("The MCP server's answer is not valid JSON-RPC.")
    if error.code in _REFUSALS:
        return base.Failed(
            outcomes.bounded(f"The MCP server answered with an error: {error.message}"), possibly_done=True
        )
    return base.Uncertain(outcomes.bounded(f"The MCP server failed with error {error.code}: {error.message}"))


def _is_wrapped(answer: types.CallToolResult, tool: types.Tool) -> bool:
    """Whether the SDK put the tool's value inside `{"result": ...}`, as it does with a non-object.

    A tool's own object may look the same, but then the text that comes with it is that whole object.
    """
    shapes = (answer.structured_content, (tool.output_schema or {}).get("properties"))
    if not all(isinstance(shape, dict) and shape.keys() == {"result"} for shape in shapes):
        return False
    try:
        return bool(json.loads(_text(answer)) != answer.structured_content)
    except (ValueError, RecursionError):
        return True


def _text(answer: types.CallToolResult) -> str:
    return "\n".join(_block_text(block) for block in answer.content)


def _block_text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[link to {scrub(block.uri)[:200]}, not followed]"
    content = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(content, types.TextResourceContents):
        return content.text
    return f"[{scrub(content.mime_type or 'binary')[:100]} content, not shown]"
