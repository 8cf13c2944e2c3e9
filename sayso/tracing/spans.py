"""Spans, and where they go. Until an endpoint is set they go nowhere, and the SDK is not imported.

A trace's id and a run's span id are computed from the run's id. So any process can add to a trace,
after any crash or wait, and no message or row has to carry a context.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from sayso.errors import FencedOut

Attributes = Mapping[str, str | int | float | bool | list[str] | None]
"""Names, ids and counts. Never content."""

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")


@dataclass(frozen=True)
class Place:
    """A span that others can be put under."""

    trace_id: int
    span_id: int
    shared: Attributes
    """What every span beneath it says too."""


@dataclass
class Span:
    name: str
    attributes: Attributes = field(default_factory=dict)
    is_client: bool = False
    error: str | None = None
    """The kind of failure. Its text may quote content, and is never sent."""

    def note(self, attributes: Attributes) -> None:
        self.attributes = {**self.attributes, **attributes}


Send = Callable[[Span, Place, int | None, int, int], None]
"""Takes the span, its place, its parent's id, and its start and end in nanoseconds."""

_send: Send | None = None
# Not OpenTelemetry's own context: libraries would add spans there that quote URLs and error messages.
_current: ContextVar[Place | None] = ContextVar("span", default=None)


@contextmanager
def exporting() -> Iterator[None]:
    """For the life of a process. Leaving sends what is left."""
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


def enter(place: Place) -> None:
    """For the rest of this task."""
    _current.set(place)


@contextmanager
def timed(span: Span) -> Iterator[Span]:
    """Under the current span, if there is one."""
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


def child_of(parent: Place) -> Place:
    return Place(parent.trace_id, secrets.randbits(64) or 1, parent.shared)


def send(span: Span, place: Place, parent_id: int | None, began: int, ended: int) -> None:
    if sender := _send:
        sender(span, place, parent_id, began, ended)
