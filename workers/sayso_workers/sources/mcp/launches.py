"""One life of a connection to an MCP server: a child process, or a session over HTTP.

The SDK takes over a second to import, so that happens on the thread that opens the connection.
"""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Protocol

from sayso.config.model import Limits
from sayso.threads import finishes_within, on_own_thread
from sayso_workers.sources.base import SourceUnavailable
from sayso_workers.sources.mcp.process import GRACE_SECONDS, ServerProcess
from sayso_workers.sources.outcomes import bounded

if TYPE_CHECKING:
    from sayso_workers.sources.mcp.connection import McpConnection
    from sayso_workers.sources.mcp.endpoint import Endpoint
    from sayso_workers.sources.mcp.http import HttpTransport
    from sayso_workers.sources.mcp.stdio import StdioTransport


class Launch(Protocol):
    connection: Future["McpConnection"]

    @property
    def has_ended(self) -> bool:
        """The server's side of it has gone, and a new one may well work."""

    @property
    def throttled_seconds(self) -> float:
        """How long the server has been held back, for output that nobody asked for."""

    def stop(self) -> None: ...


class StdioLaunch:
    """The connection ends when the process does."""

    def __init__(self, process: ServerProcess, limits: Limits, seconds: float) -> None:
        self._process = process
        self._transport: StdioTransport | None = None
        self.connection = on_own_thread(lambda: self._open(limits, seconds), "mcp-start")

    @property
    def has_ended(self) -> bool:
        return not self._process.is_running

    @property
    def throttled_seconds(self) -> float:
        return self._transport.throttled_seconds if self._transport else 0.0

    def stop(self) -> None:
        self._process.stop()

    def _open(self, limits: Limits, seconds: float) -> "McpConnection":
        from sayso_workers.sources.mcp.connection import McpConnection
        from sayso_workers.sources.mcp.stdio import StdioTransport

        self._transport = StdioTransport(self._process, limits)
        connection = McpConnection(self._transport.streams(), limits)
        self._transport.ended.add_done_callback(lambda _: connection.close())
        answered = finishes_within(connection.opened, seconds)
        if answered and connection.opened.result():
            return connection
        self._process.stop()
        problem = "failed to start" if answered else f"did not start within {seconds:g}s"
        where = " in its bubblewrap sandbox" if self._process.is_sandboxed else ""
        raise SourceUnavailable(
            bounded(f"The MCP server {self._process.name} {problem}{where}. {self._process.last_words()}")
        )


class HttpLaunch:
    throttled_seconds = 0.0
    """Over HTTP a flood is cut off, and says so itself."""

    def __init__(self, endpoint: Callable[[], "Endpoint"], limits: Limits, seconds: float) -> None:
        self._transport: HttpTransport | None = None
        self._opening: McpConnection | None = None
        self.connection = on_own_thread(lambda: self._open(endpoint, limits, seconds), "mcp-start")

    @property
    def has_ended(self) -> bool:
        return self._transport is not None and self._transport.lost_session

    def stop(self) -> None:
        self.connection.add_done_callback(self._close)
        if self._opening is not None:
            finishes_within(self._opening.closed, GRACE_SECONDS)

    def _close(self, _opened: object) -> None:
        if self._opening is not None:
            self._opening.close()

    def _open(self, endpoint: Callable[[], "Endpoint"], limits: Limits, seconds: float) -> "McpConnection":
        from sayso_workers.sources.mcp.connection import McpConnection
        from sayso_workers.sources.mcp.http import HttpTransport

        self._transport = HttpTransport(endpoint(), limits)
        self._opening = connection = McpConnection(self._transport.streams(), limits)
        if not finishes_within(connection.opened, seconds):
            connection.close()
            raise SourceUnavailable(f"The MCP server did not answer within {seconds:g}s.")
        if not connection.opened.result():
            raise SourceUnavailable(connection.failure)
        return connection
