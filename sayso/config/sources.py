"""The `sources` of a tenant: the systems that its tools come from."""

from typing import Any

from pydantic import Field

from sayso.config.values import Deferred, Section


class McpServer(Section):
    command: tuple[Deferred, ...] = Field(min_length=1)
    """The program and its arguments. It starts in the configuration file's folder."""
    env: dict[str, Deferred] = Field(default_factory=dict)
    """Environment variables for the server."""


class Source(Section):
    """Exactly one of `python`, `mcp` and `openapi`."""

    python: str | None = None
    """A file, or an importable module, of typed functions."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Passed to Python tools as `ToolContext.settings`."""
    mcp: McpServer | None = None
    openapi: Deferred | None = None
    """The path of an OpenAPI document, whose operations are the tools."""
    base_url: Deferred | None = None
    """Required with `openapi`. Requests go here and nowhere else, whatever the document says."""
    headers: dict[str, Deferred] = Field(default_factory=dict)
    """Sent with every request to `base_url`."""
    idempotency_header: str = "Idempotency-Key"
    """The header that carries a write's idempotency key to `base_url`."""
    max_concurrent: int = Field(default=32, gt=0, strict=True)
    """Calls at once in one worker process. A Python call counts until it returns, even past its time-out."""
