"""An OpenTelemetry collector on loopback. It decodes OTLP with the protocol's own messages."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Collector:
    def __init__(self):
        self.spans, self.bodies, self.headers = [], [], []
        self.is_answering = threading.Event()
        self.is_answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.collector = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.is_answering.set()
        self._server.shutdown()
        self._server.server_close()

    def take(self, headers, body):
        self.headers.append(headers)
        self.bodies.append(body)
        self.spans += [
            SimpleNamespace(
                name=span.name,
                trace=span.trace_id.hex(),
                id=span.span_id.hex(),
                parent=span.parent_span_id.hex(),
                is_client=span.kind == span.SPAN_KIND_CLIENT,
                failed=span.status.code == span.status.STATUS_CODE_ERROR,
                seconds=(span.end_time_unix_nano - span.start_time_unix_nano) / 1e9,
                attributes=_plain(span.attributes),
                resource=_plain(batch.resource.attributes),
            )
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        collector, body = self.server.collector, self.rfile.read(int(self.headers["content-length"]))
        if self.path != "/v1/traces":
            return self.send_error(404)
        collector.take(self.headers, body)
        if not collector.is_answering.is_set():
            return collector.is_answering.wait()
        self.send_response(200)
        self.send_header("content-length", "0")
        return self.end_headers()

    def log_message(self, *_):
        pass


def _plain(attributes):
    return {each.key: _value(each.value) for each in attributes}


def _value(value):
    kind = value.WhichOneof("value")
    return [*map(_value, value.array_value.values)] if kind == "array_value" else getattr(value, kind)
