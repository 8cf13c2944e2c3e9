"""What tools and workflows import. Every other module is private and may change."""

from sayso.authoring import Run, ToolContext
from sayso.errors import CallDenied, CallError, CallFailed, CallRejected, ToolError

__all__ = ["CallDenied", "CallError", "CallFailed", "CallRejected", "Run", "ToolContext", "ToolError"]
