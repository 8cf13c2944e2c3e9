"""Every error that Sayso raises on purpose. The front doors map them to statuses."""


class SaysoError(Exception):
    """The message is written for the person who has to act on it."""


class ToolError(SaysoError):
    """Raised by a tool to say that it changed nothing. The message goes to the planner."""


class CallError(SaysoError):
    """Raised in a workflow when a call gave no result."""

    def __init__(self, tool: str, message: str) -> None:
        super().__init__(message)
        self.tool = tool


class CallDenied(CallError):
    """Policy refused the call."""


class CallRejected(CallError):
    """An approver refused the call."""


class CallFailed(CallError):
    """The call gave no result. A write may have taken effect all the same, and the report then says so."""


class RequestFailed(SaysoError):
    """Raised by a client when the server refuses a request, or cannot be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or None if no answer came."""


class SetupError(SaysoError):
    """The configuration, the environment or the database is not fit to run with."""


class BadInput(SaysoError):
    """A request or value cannot be used as it stands."""


class LimitExceeded(BadInput):
    """Input is past one of the configured `limits`."""


class BacklogFull(BadInput):
    """The question cannot be taken now, but may be asked again later."""


class Unauthenticated(SaysoError):
    """The caller has not shown who they are."""


class Forbidden(SaysoError):
    """The caller may see this, but not do it."""


class NotFound(SaysoError):
    """It does not exist, or the caller may not know that it does."""


class Archived(SaysoError):
    """What was asked for has been moved to an archive."""


class Conflict(SaysoError):
    """The request was made against a state that no longer holds."""


class NotNow(SaysoError):
    """A job cannot go on just yet. Its commit is undone, and it starts again in a moment."""


class FencedOut(SaysoError):
    """This worker no longer holds its lease, so nothing that it decided may be stored."""
