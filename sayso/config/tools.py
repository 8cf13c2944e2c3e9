"""The `sources` and `tools` of a tenant."""

from datetime import timedelta
from typing import Any

from pydantic import Field

from sayso.config.values import Deferred, Duration, Effect, Name, Section


class McpServer(Section):
    command: tuple[Deferred, ...] = Field(min_length=1)
    """The program and its arguments. It starts in the configuration file's folder."""
    env: dict[str, Deferred] = Field(default_factory=dict)
    """Environment variables for the server."""


class Source(Section):
    """Exactly one of `python` and `mcp`."""

    python: str | None = None
    """A file, or an importable module, of typed functions."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Passed to Python tools as `ToolContext.settings`."""
    mcp: McpServer | None = None


class Tool(Section):
    source: Name
    name: str | None = None
    """The source's own name for it, when that differs."""
    effect: Effect
    roles: tuple[Name, ...] = ()
    """When given, the asker needs one of these."""
    timeout: Duration = timedelta(seconds=30)
    fixed: dict[str, Any] = Field(default_factory=dict)
    """Arguments that the host sets: a value, or `{from: person}`, `tenant` or `idempotency_key`."""
    approvers: Name | None = None
    """The group that its asks go to when no rule names one."""
