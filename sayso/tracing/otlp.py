"""Hands spans to OpenTelemetry's SDK, which reads the standard variables and exports on its own thread."""

import os
from importlib.metadata import version

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from sayso.config.values import is_http_url
from sayso.errors import SetupError
from sayso.jsondata import clean
from sayso.redaction import scrub_json
from sayso.times import finishes_within, on_own_thread
from sayso.tracing.spans import Span, SpanPlace

_PROTOCOLS = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
_PATIENCE_SECONDS = 3
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)


class Exporter:
    def __init__(self, endpoint_variable: str) -> None:
        _check_settings(endpoint_variable)
        self._scope = InstrumentationScope("sayso", version("sayso"))
        self._resource = Resource.create()
        if str(self._resource.attributes["service.name"]).startswith("unknown_service"):
            self._resource = self._resource.merge(Resource({"service.name": "sayso"}))
        try:
            self._sampler = TracerProvider(resource=self._resource, shutdown_on_exit=False).sampler
            self._batches = BatchSpanProcessor(OTLPSpanExporter())
        except ValueError as error:
            raise SetupError(f"An OTEL_ variable cannot be used: {error}") from None

    def send(self, span: Span, place: SpanPlace, parent_id: int | None, began: int, ended: int) -> None:
        # Asked as for a root, by the trace's id alone, so that every process gives the same answer.
        sampling = self._sampler.should_sample(None, place.trace_id, span.name)
        if sampling.decision is not Decision.RECORD_AND_SAMPLE:
            return
        values = {**place.shared, **span.attributes, "error.type": span.error}
        attributes = clean({name: value for name, value in values.items() if value is not None}, 2)
        self._batches.on_end(
            ReadableSpan(
                name=span.name,
                context=SpanContext(place.trace_id, place.span_id, False, _SAMPLED),
                parent=SpanContext(place.trace_id, parent_id, False, _SAMPLED) if parent_id else None,
                resource=self._resource,
                attributes=scrub_json(attributes),
                kind=SpanKind.CLIENT if span.is_client else SpanKind.INTERNAL,
                status=Status(StatusCode.ERROR if span.error else StatusCode.UNSET),
                start_time=began,
                end_time=ended,
                instrumentation_scope=self._scope,
            )
        )

    def close(self) -> None:
        """Send the remaining spans, with a time limit, so that a dead collector cannot delay the exit."""
        finishes_within(on_own_thread(self._batches.shutdown, "last-spans"), _PATIENCE_SECONDS)


def _check_settings(endpoint_variable: str) -> None:
    if not is_http_url(os.environ[endpoint_variable]):
        raise SetupError(f"{endpoint_variable} is not an HTTP URL. Write it like http://collector:4318.")
    name = next((name for name in _PROTOCOLS if os.environ.get(name)), None)
    if name and os.environ[name] != "http/protobuf":
        raise SetupError(f"Sayso sends traces as http/protobuf. Set {name} to that, and use its port.")
