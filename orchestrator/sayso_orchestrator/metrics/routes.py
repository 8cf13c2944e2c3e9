"""GET /metrics: figures from the ledger, in Prometheus's format.

No process keeps a count of its own, so every server gives the same figures and a restart resets nothing.
A label's value is a fixed word, or a name from the configuration. The output names every tenant, so a
tenant's API token does not open this route.
"""

import hmac
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from ipaddress import ip_address
from itertools import accumulate
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from sayso.config.model import Config, Tenant
from sayso.db import Ledger, Transaction, heartbeats, pauses
from sayso.errors import Unauthenticated
from sayso.models import MICROS_PER_USD, Queue, StopReason
from sayso.web.dependencies import CurrentRuntime
from sayso_orchestrator.metrics import attention, queues, rollups, tallies
from sayso_orchestrator.metrics.tallies import BANDS, Measure, Tally, TallyKey

# Each value is exported from the start, since Prometheus sees no increase in a series' first sample.
_SPLIT_COUNTERS: dict[Measure, tuple[str, str, str, Sequence[str]]] = {
    Measure.RUNS: ("runs", "Finished runs.", "stop_reason", list(StopReason)),
    Measure.PROPOSALS: ("proposals", "Calls that planners proposed.", "ruling", tallies.RULINGS),
    Measure.APPROVALS: ("approvals", "Closed approvals.", "outcome", tallies.APPROVAL_OUTCOMES),
}
_PLAIN_COUNTERS = {
    Measure.STEPS: ("steps", "Steps of finished runs."),
    Measure.MODEL_REQUESTS: ("model_requests", "Model requests of finished runs."),
    Measure.INCIDENTS: ("incidents", "Approved calls with an incident report."),
    Measure.INJECTIONS: ("canary_flags", "Questions and results that read like an injection."),
    Measure.MISSED_CANARIES: (
        "canary_misses",
        "Runs that read untrusted text, and then reached for a forbidden tool or tenant, with no flag.",
    ),
}
_HISTOGRAMS = {
    (Measure.RUN_BANDS, Measure.RUN_TIME): ("run_seconds", "From a question to its run's stop."),
    (Measure.DECISION_BANDS, Measure.DECISION_TIME): ("decision_seconds", "From an ask to its decision."),
}
_Kind = type[GaugeMetricFamily | CounterMetricFamily]
_Samples = float | Mapping[Any, float]
router = APIRouter(tags=["health"])

_MEDIA_TYPE = "text/plain; version=0.0.4"
_SIGNS_OF_A_PROXY = ("forwarded", "via", "x-forwarded-for", "x-forwarded-proto", "x-real-ip")
_bearer = HTTPBearer(
    auto_error=False, scheme_name="MetricsToken", description="For `/metrics` it is `SAYSO_METRICS_TOKEN`."
)


class LedgerMetrics(Collector):
    def __init__(self, ledger: Ledger, config: Config) -> None:
        self._ledger = ledger
        self._config = config

    def collect(self) -> Iterator[Metric]:
        yield from _of_workers(self._ledger)
        families: dict[str, Metric] = {}
        for tenant_id, tenant in self._config.tenants.items():
            with self._ledger.read(tenant_id) as tx:
                found = [*_of_the_present(tx, tenant), *_of_the_past(tenant_id, tenant, rollups.totals(tx))]
            for family in found:
                if (first := families.setdefault(family.name, family)) is not family:
                    first.samples += family.samples
        yield from families.values()


def _of_workers(ledger: Ledger) -> Iterator[Metric]:
    live = heartbeats.live(ledger)
    gauge = partial(GaugeMetricFamily, labels=["queue"])
    workers = gauge("sayso_workers", "Workers with a fresh heartbeat.")
    threads = gauge("sayso_worker_threads", "Tasks that they can run at once.")
    busy = gauge("sayso_worker_busy_threads", "Tasks that they were running at their last heartbeat.")
    for queue in Queue:
        serving = [worker for worker in live if queue in worker.queues]
        workers.add_metric([queue], len(serving))
        threads.add_metric([queue], sum(worker.threads for worker in serving))
        busy.add_metric([queue], sum(worker.busy for worker in serving))
    yield from (workers, threads, busy)


def _of_the_present(tx: Transaction, tenant: Tenant) -> Iterator[Metric]:
    gauge = partial(_family, GaugeMetricFamily, tx.tenant_id)
    waits = {(queue, kind): wait for queue, own in queues.waits(tx).items() for kind, wait in own.items()}
    depths = {labels: wait.depth for labels, wait in waits.items()}
    ages = {labels: wait.oldest_seconds for labels, wait in waits.items()}
    needs = {(kind,): count for kind, count in attention.read(tx, tenant).counts.items()}
    owed = queues.owed_messages(tx)
    yield gauge("queue_depth", "Work that waits, by what it waits for.", depths, "queue", "awaits")
    yield gauge("queue_oldest_seconds", "The longest of those waits.", ages, "queue", "awaits")
    yield gauge("attention", "Things that need an operator.", needs, "kind")
    yield gauge("outbox_depth", "Slack posts, edits and webhooks that are still to be sent.", owed.depth)
    yield gauge("outbox_oldest_seconds", "The age of the oldest such post.", owed.oldest_seconds)
    yield gauge("pauses", "Pause switches that are on.", len(pauses.all_of(tx)))


def _of_the_past(tenant_id: str, tenant: Tenant, total: Tally) -> Iterator[Metric]:
    counter = partial(_family, CounterMetricFamily, tenant_id)
    for measure, (name, about, label, values) in _SPLIT_COUNTERS.items():
        yield counter(name, about, {(value,): total[TallyKey(measure, (value,))] for value in values}, label)
    for measure, (name, about) in _PLAIN_COUNTERS.items():
        yield counter(name, about, total[TallyKey(measure)])
    spend = total[TallyKey(Measure.SPEND)] / MICROS_PER_USD
    yield counter("spend_usd", "What finished runs spent on models.", spend)
    calls = {
        key.labels: count
        for key, count in sorted(total.items())
        if key.measure is Measure.CALLS and key.labels[0] in tenant.tools
    }
    about = "Closed calls to the tools that are configured now."
    yield counter("calls", about, calls, "tool", "verdict", "status")
    for measures, (name, about) in _HISTOGRAMS.items():
        times = tallies.histogram(total, *measures)
        family = HistogramMetricFamily(f"sayso_{name}", about, labels=["tenant"])
        buckets = list(zip(BANDS, accumulate(times.counts), strict=True))
        family.add_metric([tenant_id], buckets, times.total_seconds)
        yield family


def _family(kind: _Kind, tenant_id: str, name: str, about: str, samples: _Samples, *labels: str) -> Metric:
    """Build a tenant's metric from one number, or from a number for each set of label values."""
    family = kind(f"sayso_{name}", about, labels=["tenant", *labels])
    for values, number in (samples if isinstance(samples, Mapping) else {(): samples}).items():
        family.add_metric([tenant_id, *values], number)
    return family


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _scraper(
    runtime: CurrentRuntime,
    request: Request,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> None:
    if (token := runtime.settings.metrics_token) is not None:
        given = credentials.credentials.encode("latin-1") if credentials else b""
        if not hmac.compare_digest(given, os.fsencode(token.get_secret_value())):
            raise Unauthenticated(
                "Send `Authorization: Bearer TOKEN`, with the value of SAYSO_METRICS_TOKEN."
            )
    elif not _is_local(request, runtime.settings.public_url):
        raise Unauthenticated("Metrics are open only on loopback. Give the server SAYSO_METRICS_TOKEN.")


def _is_local(request: Request, public_url: str | None) -> bool:
    """Return whether a request is local. A proxy or a DNS-rebound page also connects over loopback."""
    host = request.headers.get("host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return (
        request.app.state.on_loopback
        and is_loopback(name)
        and not any(header in request.headers for header in _SIGNS_OF_A_PROXY)
        # A proxy that publishes the server need not show itself in a request.
        and (public_url is None or is_loopback(urlsplit(public_url).hostname or ""))
    )


@router.get("/metrics", dependencies=[Depends(_scraper)], response_class=PlainTextResponse)
def read_metrics(runtime: CurrentRuntime) -> Response:
    """Prometheus text for the whole installation. With no `SAYSO_METRICS_TOKEN`, it is open on loopback."""
    return Response(generate_latest(LedgerMetrics(runtime.ledger, runtime.config)), media_type=_MEDIA_TYPE)
