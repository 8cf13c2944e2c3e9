"""How every kind of source turns an attempt into a bounded outcome."""

import json
from collections.abc import Callable
from concurrent.futures import Future
from time import monotonic
from typing import TypeVar

import structlog

from sayso import jsondata, redaction
from sayso.config.model import Limits
from sayso.errors import LimitExceeded
from sayso.jsondata import Json
from sayso.threads import finishes_within, on_own_thread
from sayso_workers.sources.base import Invocation, Outcome, Succeeded, Uncertain

T = TypeVar("T")

MESSAGE_BYTES = 4000
# An HTTP server or proxy gives these statuses for the connection, the request line or the headers, before
# it chooses a handler. A handler can give any other after a commit, if only by passing on another service's.
BEFORE_ANY_HANDLER = frozenset({407, 411, 414, 417, 421, 425, 426, 431})

log = structlog.get_logger()


def bounded(message: str) -> str:
    """Text that someone else had a hand in, made safe to store and to show."""
    message = redaction.scrub(message)  # first, or the cut could leave half of a secret
    kept = jsondata.cut(jsondata.clean_text(message[:MESSAGE_BYTES]), MESSAGE_BYTES)
    return kept if len(kept) == len(message) else f"{kept} [cut]"


def succeeded(result: Json, limits: Limits) -> Succeeded:
    try:
        result = jsondata.clean(result, limits.json_depth)
        size = jsondata.byte_size(json.dumps(result, ensure_ascii=False, separators=(",", ":")))
    except LimitExceeded:
        return too_deep(limits)
    except ValueError:
        return not_json("it holds a number with too many digits")
    return too_large(limits) if size > limits.result_bytes else Succeeded(result)


def too_large(limits: Limits) -> Succeeded:
    return unusable(f"is larger than {limits.result_bytes} bytes (limits.result_bytes)")


def too_deep(limits: Limits) -> Succeeded:
    return unusable(f"is nested more than {limits.json_depth} levels deep (limits.json_depth)")


def not_json(reason: str) -> Succeeded:
    return unusable(f"cannot be written as JSON: {reason}")


def not_utf8() -> Succeeded:
    return unusable("holds bytes that are not UTF-8")


def breaks_schema(how: str) -> Succeeded:
    return unusable(f"breaks the tool's own schema: {how}")


def unchecked(reason: str) -> Succeeded:
    return unusable(f"cannot be checked: {reason}")


def outcome_by(
    deadline: float, attempt: Future[T], invocation: Invocation, judge: Callable[[T], Outcome]
) -> Outcome:
    """Judge how the attempt ended. At the deadline it is abandoned instead, and its end reported late."""
    if finishes_within(attempt, deadline - monotonic()):
        return judge(attempt.result())
    if (report := invocation.on_late_outcome) is not None:

        def report_late() -> None:
            try:
                report(judge(attempt.result()))
            except Exception as error:  # noqa: BLE001 - nobody waits on this thread
                log.error("late_outcome_lost", run_id=invocation.run_id, error=type(error).__name__)

        # Reporting may block, and the attempt may end on the shared loop.
        attempt.add_done_callback(lambda _: on_own_thread(report_late, "late-outcome"))
    return Uncertain(f"The tool did not answer within {round(invocation.timeout, 2):g}s.", ended=False)


def unusable(reason: str) -> Succeeded:
    return Succeeded(None, unusable=bounded(f"The tool ran, but its result {reason}."))
