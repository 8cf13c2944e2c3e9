"""The ledger keeps time as milliseconds since 1970, read from the database's clock."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(at: int) -> datetime:
    """Convert the ledger's milliseconds to a time in UTC."""
    return _EPOCH + timedelta(milliseconds=at)


def instant(when: datetime) -> int:
    """Convert a time to the ledger's milliseconds."""
    return (when - _EPOCH) // timedelta(milliseconds=1)


def optional_moment(at: int | None) -> datetime | None:
    return None if at is None else moment(at)


def backoff(attempt: int, first: float, longest: float) -> float:
    """Return the seconds to wait after this many failures in a row."""
    return min(first * float(2 ** min(attempt - 1, 30)), longest)
