"""GET /metrics. It names every tenant, so no tenant's token opens it."""

import hmac
import os
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import generate_latest

from sayso.errors import Unauthenticated
from sayso.web.auth import CurrentRuntime
from sayso_orchestrator.metrics.metrics import LedgerMetrics

router = APIRouter(tags=["health"])

_MEDIA_TYPE = "text/plain; version=0.0.4"
_SIGNS_OF_A_PROXY = ("forwarded", "via", "x-forwarded-for", "x-forwarded-proto", "x-real-ip")
_bearer = HTTPBearer(
    auto_error=False, scheme_name="MetricsToken", description="For `/metrics` it is `SAYSO_METRICS_TOKEN`."
)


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
    elif not _is_local(request) or _is_published(runtime.settings.public_url):
        raise Unauthenticated("Metrics are open only on loopback. Give the server SAYSO_METRICS_TOKEN.")


def _is_published(public_url: str | None) -> bool:
    """Return whether people reach the server through a proxy, which need not show itself in a request."""
    return public_url is not None and not is_loopback(urlsplit(public_url).hostname or "")


def _is_local(request: Request) -> bool:
    """A proxy on this machine connects over loopback too, as does a page whose name was pointed at it."""
    host = request.headers.get("host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return (
        request.app.state.on_loopback
        and is_loopback(name)
        and not any(header in request.headers for header in _SIGNS_OF_A_PROXY)
    )


@router.get("/metrics", dependencies=[Depends(_scraper)], response_class=PlainTextResponse)
def read_metrics(runtime: CurrentRuntime) -> Response:
    """Prometheus text for the whole installation. With no `SAYSO_METRICS_TOKEN`, it is open on loopback."""
    return Response(generate_latest(LedgerMetrics(runtime.ledger, runtime.config)), media_type=_MEDIA_TYPE)
