"""Mounts every service's routes in one application."""

from importlib.metadata import version

from fastapi import APIRouter, FastAPI

import sayso_approvals.fatigue.routes
import sayso_approvals.routes
import sayso_memory.routes
import sayso_orchestrator.api.fallbacks
import sayso_orchestrator.api.messages
import sayso_orchestrator.api.reference
import sayso_orchestrator.api.runs
import sayso_orchestrator.metrics.routes
import sayso_orchestrator.slack.app
import sayso_workers.pausing
import sayso_workers.routes
from sayso.runtime import Runtime
from sayso.web.auth import CurrentRuntime
from sayso.web.problems import MEDIA_TYPE, Problem, answer_errors_with_problems
from sayso.web.screening import Screening
from sayso_orchestrator.api.readiness import require_ready
from sayso_orchestrator.console.app import mount_console
from sayso_orchestrator.runs.finish import cancel_for_erasure

_SERVICES = {
    "approvals": (sayso_approvals.routes, sayso_approvals.fatigue.routes),
    "memory": (sayso_memory.routes,),
}
_EVERYTHING = (
    sayso_orchestrator.api.runs,
    *_SERVICES["approvals"],
    *_SERVICES["memory"],
    sayso_workers.routes,
    sayso_workers.pausing,
    sayso_orchestrator.api.fallbacks,
    sayso_orchestrator.api.messages,
    sayso_orchestrator.slack.app,
    sayso_orchestrator.metrics.routes,
)
_health = APIRouter(tags=["health"])


@_health.get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "ok"}


@_health.get("/readyz")
def is_ready(runtime: CurrentRuntime) -> dict[str, str]:
    """Whether a question can be stored now. That takes the database, but not the broker."""
    require_ready(runtime)
    return {"status": "ok"}


def create_app(runtime: Runtime, *, only: str | None = None, on_loopback: bool = False) -> FastAPI:
    refusal = {
        "description": "Problem details",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    app = FastAPI(
        title="Sayso",
        version=version("sayso"),
        responses={"4XX": refusal, "5XX": refusal},
        generate_unique_id_function=lambda route: route.name,
        # By default these pages load scripts from another host. `reference` serves one that does not.
        docs_url=None,
        redoc_url=None,
    )
    app.state.runtime = runtime
    app.state.on_loopback = on_loopback
    app.state.stop_run = cancel_for_erasure
    app.add_middleware(Screening, limits=lambda: runtime.config.limits)
    answer_errors_with_problems(app)
    for service in _SERVICES[only] if only else _EVERYTHING:
        app.include_router(service.router)
    app.include_router(_health)
    app.include_router(sayso_orchestrator.api.reference.router)
    if not only:
        mount_console(app, runtime)
    return app
