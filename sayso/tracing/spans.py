"""Records spans for runs and their work. Until an endpoint is set, none is sent and the SDK is not imported.

A trace's id and a run's span id are computed from the run's id. So any process can add to a trace, after any
crash or wait, and no message or row has to carry a context. Linked runs share the first run's trace.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import structlog

from sayso.errors import FencedOut
from sayso.models import MICROS_PER_USD, Run, StopReason

Attributes = Mapping[str, str | int | float | bool | list[str] | None]
"""Names, ids and counts. Never content."""

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
log = structlog.get_logger()

_NS_PER_MS = 1_000_000


@dataclass(frozen=True)
class SpanPlace:
    """A span's ids, which its child spans need."""

    trace_id: int
    span_id: int
    shared: Attributes
    """Attributes that every span below this one also gets."""


@dataclass
class Span:
    name: str
    attributes: Attributes = field(default_factory=dict)
    is_client: bool = False
    error: str | None = None
    """The kind of failure. Its text may quote content, and is never sent."""

    def note(self, attributes: Attributes) -> None:
        self.attributes = {**self.attributes, **attributes}


Send = Callable[[Span, SpanPlace, int | None, int, int], None]
"""Takes the span, its place, its parent's id, and its start and end in nanoseconds."""

_send: Send | None = None
# Not OpenTelemetry's own context: libraries would add spans there that quote URLs and error messages.
_current: ContextVar[SpanPlace | None] = ContextVar("span", default=None)


@contextmanager
def exporting() -> Iterator[None]:
    """Export spans while the block runs, if an endpoint is set. Remaining spans are sent at its end."""
    global _send
    variable = next((name for name in _ENDPOINTS if os.environ.get(name)), None)
    if variable is None or os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        yield
        return
    from sayso.tracing.otlp import Exporter

    exporter = Exporter(variable)
    _send = exporter.send
    try:
        yield
    finally:
        _send = None
        exporter.close()


def is_on() -> bool:
    return _send is not None


def id_from(name: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:size])


@contextmanager
def timed(span: Span) -> Iterator[Span]:
    """Time the block as a child of the current span. With no current span, record nothing."""
    if (parent := _current.get()) is None:
        yield span
        return
    place, began = child_of(parent), time.time_ns()
    token = _current.set(place)
    try:
        yield span
    except Exception as error:
        span.error = "lease_lost" if isinstance(error, FencedOut) else type(error).__name__
        raise
    finally:
        _current.reset(token)
        send(span, place, parent.span_id, began, time.time_ns())


def child_of(parent: SpanPlace) -> SpanPlace:
    return SpanPlace(parent.trace_id, secrets.randbits(64) or 1, parent.shared)


def send(span: Span, place: SpanPlace, parent_id: int | None, began: int, ended: int) -> None:
    if sender := _send:
        sender(span, place, parent_id, began, ended)


def follow(run: Run) -> None:
    """Attach the rest of this task's log lines and spans to the run."""
    structlog.contextvars.bind_contextvars(**_in_logs(run))
    if is_on():
        _current.set(_place_of(run))


def report_wait(run: Run, span: Span, since: int, until: int) -> None:
    """Send a span for a wait that no process timed, using the times stored in the database."""
    if is_on():
        place = _place_of(run)
        send(span, child_of(place), place.span_id, since * _NS_PER_MS, until * _NS_PER_MS)


def tool_span(tool: str, call_id: str) -> Span:
    return Span(
        f"execute_tool {tool}",
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.id": call_id},
    )


def report_end(run: Run) -> None:
    """Log a run's end, and send its span. Call it once the end has been committed."""
    reason, cost = str(run.stop_reason), run.cost / MICROS_PER_USD
    log.info("run finished", **_in_logs(run), planner=run.planner, reason=reason, steps=run.steps, cost=cost)
    if not is_on():
        return
    kind = "workflow" if run.planner_kind == "workflow" else "agent"
    span = Span(
        f"invoke_{kind} {run.planner}",
        {
            "gen_ai.operation.name": f"invoke_{kind}",
            f"gen_ai.{kind}.name": run.planner,
            "sayso.run.stop_reason": reason,
            "sayso.run.steps": run.steps,
            "sayso.run.cost": cost,
            "sayso.run.link": run.link and str(run.link),
        },
        error=None if run.stop_reason in (StopReason.ACCEPTED, StopReason.IDLE) else reason,
    )
    parent_id = id_from(run.parent_id, 8) if run.parent_id else None
    times = run.created_at * _NS_PER_MS, (run.finished_at or run.created_at) * _NS_PER_MS
    send(span, _place_of(run), parent_id, *times)


def _in_logs(run: Run) -> dict[str, str]:
    trace = {"trace_id": f"{id_from(run.root, 16):032x}"} if is_on() else {}
    return {"tenant": run.tenant, "run_id": run.id, **trace}


def _place_of(run: Run) -> SpanPlace:
    shared = {"sayso.tenant": run.tenant, "sayso.run.id": run.id}
    return SpanPlace(id_from(run.root, 16), id_from(run.id, 8), shared)
