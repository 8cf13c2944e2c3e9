"""The `sources` of a tenant: the systems that its tools come from."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sayso.config.values import Deferred, Section


class OAuth(Section):
    """The client credentials grant."""

    client_id: Deferred
    client_secret: Deferred = Field(min_length=1)
    scopes: tuple[str, ...] = ()
    issuer: Deferred | None = None
    """The authorization server, which alone receives the secret. By default, the MCP server's own origin."""


class McpServer(Section):
    """Exactly one of `command` and `url`."""

    command: tuple[Deferred, ...] = Field(default=(), min_length=1)
    """The program and its arguments. It starts in the configuration file's folder."""
    env: dict[str, Deferred] = Field(default_factory=dict)
    """Environment variables for the server."""
    url: Deferred | None = None
    """A Streamable HTTP endpoint."""
    token: Deferred | None = Field(default=None, min_length=1)
    """Sent to `url` as a bearer token."""
    oauth: OAuth | None = None
    headers: dict[str, Deferred] = Field(default_factory=dict)
    """Sent with every request to `url`."""
    proxy: Deferred | None = None
    """The HTTP proxy through which to reach `url`. The environment's proxies are never used."""
    allow_insecure_http: bool = Field(default=False, strict=True)
    """Lets `token` and `oauth` use plain HTTP beyond this machine."""


class Sandbox(Section):
    """No network, and no files but these, the system's libraries and the program's own installation."""

    read: tuple[Deferred, ...] = ()
    write: tuple[Deferred, ...] = ()


def _from_switch(value: object) -> object:
    return ({} if value else None) if isinstance(value, bool) else value


class Source(Section):
    """Exactly one of `python`, `mcp` and `openapi`."""

    python: str | None = None
    """A file, or an importable module, of typed functions."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Passed to Python tools as `ToolContext.settings`."""
    mcp: McpServer | None = None
    sandbox: Annotated[
        Sandbox | None, BeforeValidator(_from_switch, json_schema_input_type=Sandbox | bool | None)
    ] = None
    """Runs `mcp.command` under bubblewrap. `true` lists no paths."""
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
