"""Builds the HTTP application: every service's routes, the health checks and the API reference."""

import base64
import hashlib
from importlib.metadata import version
from importlib.resources import files

from fastapi import APIRouter, FastAPI, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse

import sayso_approvals.routes
import sayso_memory.routes
import sayso_orchestrator.api.calls
import sayso_orchestrator.api.files
import sayso_orchestrator.api.hooks
import sayso_orchestrator.api.mcp
import sayso_orchestrator.api.operations
import sayso_orchestrator.api.runs
import sayso_orchestrator.api.trail
import sayso_orchestrator.automations.triggers
import sayso_orchestrator.metrics.routes
import sayso_orchestrator.slack.app
import sayso_workers.pausing
import sayso_workers.routes
from sayso.runtime import Runtime
from sayso.web.problems import HANDLED, MEDIA_TYPE, ProblemDetails, Screening, as_problem
from sayso_orchestrator.console.app import mount_console
from sayso_orchestrator.console.guard import ASK_PATH
from sayso_orchestrator.health import health_routes
from sayso_orchestrator.runs.finish import cancel_for_erasure
from sayso_orchestrator.runs.uploads import MOST_FILES

_reference = APIRouter(include_in_schema=False)
_SERVICES = {"approvals": sayso_approvals.routes.router, "memory": sayso_memory.routes.router}
_EVERYTHING = (
    sayso_orchestrator.api.mcp.router,
    sayso_orchestrator.api.runs.router,
    sayso_orchestrator.api.trail.router,
    sayso_orchestrator.api.calls.router,
    sayso_orchestrator.api.hooks.router,
    sayso_orchestrator.api.files.router,
    sayso_orchestrator.automations.triggers.router,
    *_SERVICES.values(),
    sayso_workers.routes.router,
    sayso_workers.pausing.router,
    sayso_orchestrator.api.operations.fallbacks_router,
    sayso_orchestrator.api.operations.messages_router,
    sayso_orchestrator.slack.app.router,
    sayso_orchestrator.metrics.routes.router,
)
_UPLOADS = {sayso_orchestrator.api.files.router.prefix: 1, ASK_PATH: MOST_FILES}


@_reference.get("/docs")
def show_reference() -> HTMLResponse:
    """Serve Swagger UI. The page takes tokens, so it may load nothing from another host."""
    # Relative URLs also work behind a proxy that adds a prefix.
    page = get_swagger_ui_html(
        title="Sayso API",
        openapi_url="openapi.json",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="docs/favicon-32x32.png",
        # Opening one schema redraws them all, so they start open. A browser's search then finds any field.
        swagger_ui_parameters={"defaultModelsExpandDepth": 2},
    )
    inline_script = bytes(page.body).partition(b"<script>")[2].partition(b"</script>")[0]
    digest = base64.b64encode(hashlib.sha256(inline_script).digest()).decode()
    page.headers["Content-Security-Policy"] = (
        f"default-src 'none'; script-src 'self' 'sha256-{digest}'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'"
    )
    return page


@_reference.get("/docs/swagger-ui-bundle.js")
@_reference.get("/docs/swagger-ui.css")
@_reference.get("/docs/favicon-32x32.png")
def send_asset(request: Request) -> FileResponse:
    return FileResponse(str(files("fastapi_swagger.resources") / request.scope["path"].rpartition("/")[2]))


def create_app(runtime: Runtime, *, only: str | None = None, on_loopback: bool = False) -> FastAPI:
    refusal = {
        "description": "Problem details",
        "content": {MEDIA_TYPE: {"schema": ProblemDetails.model_json_schema()}},
    }
    app = FastAPI(
        title="Sayso",
        version=version("sayso"),
        responses={"4XX": refusal, "5XX": refusal},
        generate_unique_id_function=lambda route: route.name,
        # By default these pages load scripts from another host. `show_reference` serves one that does not.
        docs_url=None,
        redoc_url=None,
    )
    app.state.runtime = runtime
    app.state.on_loopback = on_loopback
    app.state.stop_run = cancel_for_erasure
    app.add_middleware(
        Screening,
        limits=lambda: runtime.config.limits,
        uploads={} if only else _UPLOADS,
        unscreened=[sayso_orchestrator.api.hooks.PATH],
    )
    for kind in HANDLED:
        app.add_exception_handler(kind, as_problem)
    services = [_SERVICES[only]] if only else _EVERYTHING
    for router in (*services, health_routes(runtime), _reference):
        app.include_router(router)
    if not only:
        mount_console(app, runtime)
    return app
