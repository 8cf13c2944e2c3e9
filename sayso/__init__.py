"""What tools, workflows, hooks and programs import. Every other module but `client` may change."""

from typing import TYPE_CHECKING

from sayso.authoring import Ask, Deny, Flag, HookContext, Run, ToolContext
from sayso.errors import CallDenied, CallError, CallFailed, CallRejected, RequestFailed, ToolError

if TYPE_CHECKING:
    from sayso.client import AsyncClient, Client

__all__ = [
    "Ask",
    "AsyncClient",
    "CallDenied",
    "CallError",
    "CallFailed",
    "CallRejected",
    "Client",
    "Deny",
    "Flag",
    "HookContext",
    "RequestFailed",
    "Run",
    "ToolContext",
    "ToolError",
]


def __getattr__(name: str) -> object:
    """Import the clients on first use, so that a tool or a hook does not load an HTTP library."""
    if name not in ("AsyncClient", "Client"):
        raise AttributeError(f"module 'sayso' has no attribute {name!r}")
    from sayso import client

    return getattr(client, name)
