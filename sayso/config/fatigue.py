"""A tenant's thresholds for tired approvers, and for requesters who flood them."""

from datetime import timedelta

from pydantic import Field

from sayso.config.values import Duration, Section

LARGEST_SAMPLE = 500


class Fatigue(Section):
    window: Duration = timedelta(hours=4)
    """An approver is judged by their votes in this long."""
    min_sample: int = Field(default=10, ge=2, le=LARGEST_SAMPLE // 2, strict=True)
    """Nobody is flagged on fewer votes. Drift needs twice as many."""
    max_per_hour: int = Field(default=40, gt=0, lt=LARGEST_SAMPLE, strict=True)
    """Votes in any sixty minutes."""
    max_streak: int = Field(default=8, gt=0, lt=LARGEST_SAMPLE, strict=True)
    """Approvals in a row, each within `streak_gap` of the last."""
    streak_gap: Duration = timedelta(seconds=10)
    min_time_to_decide: Duration = timedelta(seconds=5)
    """A median under this is a sign of not reading."""
    max_drift: float = Field(default=0.4, gt=0, le=1)
    """How far the approval rate may rise from the earlier half of the votes to the later."""
    flood_asks: int = Field(default=30, gt=0, le=1_000_000, strict=True)
    """A requester with this many asks in `flood_window` waits before their next step."""
    flood_window: Duration = timedelta(minutes=10)
    digest_channel: str | None = Field(default=None, min_length=1)
    """The id of the Slack channel for the weekly digest."""
