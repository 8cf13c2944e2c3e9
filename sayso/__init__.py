"""What tools, workflows and hooks import. Every other module is private and may change."""

from sayso.authoring import Ask, Deny, Flag, HookContext, Run, ToolContext
from sayso.errors import CallDenied, CallError, CallFailed, CallRejected, ToolError

__all__ = [
    "Ask",
    "CallDenied",
    "CallError",
    "CallFailed",
    "CallRejected",
    "Deny",
    "Flag",
    "HookContext",
    "Run",
    "ToolContext",
    "ToolError",
]
