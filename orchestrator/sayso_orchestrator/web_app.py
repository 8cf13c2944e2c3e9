"""Builds the HTTP application: every service's routes, the health checks and the API reference."""

import base64
import hashlib
import secrets
import threading
from datetime import timedelta
from importlib.metadata import version
from importlib.resources import files

import sqlalchemy as sa
import structlog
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
from sayso.config.planners import WorkflowBudget
from sayso.db import schema, scope, tables
from sayso.db.engine import cause
from sayso.errors import SetupError
from sayso.runtime import Runtime
from sayso.web.dependencies import CurrentRuntime
from sayso.web.problems import HANDLED, MEDIA_TYPE, ProblemDetails, Screening, as_problem
from sayso_orchestrator.console.app import mount_console
from sayso_orchestrator.console.guard import ASK_PATH
from sayso_orchestrator.runs.creation import Route, new_run, new_state, store_run
from sayso_orchestrator.runs.finish import cancel_for_erasure
from sayso_orchestrator.runs.uploads import MOST_FILES

log = structlog.get_logger()

_NO_TENANT = "*"  # no tenant can have this name
_ROUTE = Route("workflow", "readiness", WorkflowBudget.model_construct(max_steps=1, deadline=timedelta(0)))
_DELETIONS = [scope.delete(table) for table in (tables.work, tables.events, tables.contents, tables.runs)]
# More than a page of PostgreSQL's, which would compress a text with a pattern into next to nothing.
_RANDOM_BYTES = 8192
# The route takes no token, so its callers together get one connection.
_one_at_a_time = threading.Lock()
_reference = APIRouter(include_in_schema=False)
_SERVICES = {"approvals": sayso_approvals.routes.router, "memory": sayso_memory.routes.router}
_EVERYTHING = (
    sayso_orchestrator.api.runs.router,
    sayso_orchestrator.api.trail.router,
    sayso_orchestrator.api.calls.router,
    sayso_orchestrator.api.hooks.router,
    sayso_orchestrator.api.files.router,
    sayso_orchestrator.api.mcp.router,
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
_health = APIRouter(tags=["health"])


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


@_health.get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "ok"}


@_health.get("/readyz")
def is_ready(runtime: CurrentRuntime) -> dict[str, str]:
    """Whether a question can be stored now. That takes the database, but not the broker."""
    # Store a long one and delete it, in one commit.
    # A rollback need not reach the disk, and overwriting a row needs no room on it.
    config = runtime.config
    text = secrets.token_urlsafe(_RANDOM_BYTES).ljust(config.limits.question_bytes)
    try:
        with _one_at_a_time:
            schema.require_current(runtime.ledger.engine)
            with runtime.ledger.write(_NO_TENANT) as tx:
                run = new_run(
                    config, _ROUTE, tenant=_NO_TENANT, person="", request_digest="", created_at=tx.now()
                )
                store_run(tx, config, new_state(config, run, text, {}))
                for deletion in _DELETIONS:
                    tx.run(deletion)
    except sa.exc.SQLAlchemyError as error:
        log.warning("a question cannot be stored", cause=cause(error))
        raise SetupError("The database cannot store a question. Sayso's log has the cause.") from None
    return {"status": "ok"}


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
    for router in (*services, _health, _reference):
        app.include_router(router)
    if not only:
        mount_console(app, runtime)
    return app
