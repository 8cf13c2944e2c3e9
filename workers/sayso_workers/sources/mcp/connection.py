"""One session with an MCP server, over any transport. It lives on the shared loop, and threads use it."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from time import monotonic

import mcp_types as types
from mcp import Client, MCPError
from mcp.client import Transport

from sayso.config.model import Limits
from sayso.threads import finishes_within, on_shared_loop
from sayso_workers.sources import outcomes
from sayso_workers.sources.base import LATE_ANSWER_SECONDS, Invocation, Outcome, SourceUnavailable
from sayso_workers.sources.mcp.results import explain, outcome_of
from sayso_workers.sources.outcomes import bounded

LISTING_FRESH_SECONDS = 5.0
LISTING_SECONDS = 15.0
MOST_PAGES = 200

Listing = Mapping[str, types.Tool]


class McpConnection:
    def __init__(self, transport: Transport, limits: Limits) -> None:
        self._limits = limits
        # The SDK's check of results would run on the shared loop, and turn a call that ran into an error.
        self._client = Client(
            transport, cache=None, validate_tool_results=False, message_handler=self._on_message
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
        listing = on_shared_loop(self._fresh_listing())
        if not finishes_within(listing, seconds):
            listing.cancel()
            raise SourceUnavailable("The MCP server did not list its tools in time.")
        return listing.result()

    def call(self, tool: types.Tool, invocation: Invocation, deadline: float) -> Outcome:
        # A cancelled request is never answered, so while someone wants a late answer it is left running.
        patience = deadline - monotonic() + (LATE_ANSWER_SECONDS if invocation.on_late_outcome else 0)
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
        """One task enters and leaves the client, as its cancel scopes require."""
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

    async def _send(self, invocation: Invocation, patience: float) -> object:
        if self.is_broken:
            return SourceUnavailable("The MCP server had stopped, so nothing was sent to it.")
        try:
            # `Client.call_tool` would send the call again for some answers. The session never does.
            async with asyncio.timeout(patience):
                return await self._client.session.call_tool(
                    invocation.name, invocation.arguments, allow_input_required=True
                )
        except Exception as error:  # noqa: BLE001 - `outcome_of` judges it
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
                tools = await self._read_pages()
        except TimeoutError:
            # It is stuck, unless it serves one request at a time and is busy with a call.
            self.is_broken = self.is_broken or not self._waiting
            raise SourceUnavailable("The MCP server did not list its tools in time.") from None
        except (MCPError, SourceUnavailable) as error:
            raise SourceUnavailable(
                bounded(f"The MCP server did not list its tools. {explain(error)}")
            ) from None
        except Exception as error:
            raise SourceUnavailable("The MCP server's list of tools cannot be understood.") from error
        self._listing_expires = monotonic() + LISTING_FRESH_SECONDS
        return tools

    async def _read_pages(self) -> Listing:
        tools: dict[str, types.Tool] = {}
        cursor = None
        for _ in range(MOST_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if (cursor := page.next_cursor) is None:
                return tools
        raise SourceUnavailable(f"the list goes on past {MOST_PAGES} pages.")

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._listing = None

    async def _watch_for_changes(self) -> None:
        """Since the 2026 revision, a server announces changes only to those who subscribe."""
        with suppress(Exception):  # an older server, or a lost stream: the listing still expires
            if (tools := self._client.server_capabilities.tools) and tools.list_changed:
                async with self._client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._listing = None
