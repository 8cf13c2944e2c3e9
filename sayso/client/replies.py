"""What the clients return. Fields that are not named here, as from a newer server, are kept as attributes."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict


class _Reply(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class Report(_Reply):
    """Sayso's own account of what a run did, whatever its answer claims."""

    writes: list[dict[str, Any]]
    failures: list[dict[str, Any]]
    sources: list[dict[str, Any]]
    text: str


class Run(_Reply):
    id: str
    status: str
    """`running`, `waiting` or `finished`."""
    stop_reason: str | None
    """`accepted` if the planner answered."""
    answer: str | None
    value: Any
    """The answer as JSON, if the agent has an answer schema."""
    report: Report
    calls: list[dict[str, Any]]
    waiting_for: list[dict[str, Any]]
    steps: int
    cost: float
    link: str | None
    successor_id: str | None
    reply_thread: str | None

    @property
    def is_finished(self) -> bool:
        return self.status == "finished"


class Event(_Reply):
    """One entry of a run's trail. Further fields depend on the type."""

    seq: int
    type: str
    at: datetime
    hash: str


_UNSETTLED = ("checking", "queued", "held", "sending", "pending", "following", "unknown", "delegated")


class Call(_Reply):
    id: str | None
    """None if it was refused before it was stored."""
    run_id: str | None
    tool: str
    status: str
    result: Any = None
    reason: str | None = None
    """If there is no result: why not, or what the call waits for."""
    note: str | None = None
    joined: bool = False
    """The request repeated an earlier one, and this is that call."""
    may_run: bool = False
    """For a `client: true` tool: run it now, with `arguments`, and then report its outcome."""
    arguments: dict[str, Any] | None = None

    @property
    def has_result(self) -> bool:
        return self.status in ("succeeded", "replayed")

    @property
    def is_settled(self) -> bool:
        """Whether there is nothing more to wait for."""
        return self.status not in _UNSETTLED
