"""`/healthz` and `/readyz`, for the server and for a worker's health port."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import APIRouter, FastAPI

from sayso.errors import SetupError
from sayso.runtime import Runtime
from sayso.web.problems import HANDLED, as_problem
from sayso.web.server import UVICORN_OPTIONS
from sayso_orchestrator.readiness import Readiness


def health_routes(runtime: Runtime, takes_work: Callable[[], bool] = lambda: True) -> APIRouter:
    router, readiness = APIRouter(tags=["health"]), Readiness(runtime)

    @router.get("/healthz")
    async def is_alive() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz")
    async def is_ready() -> dict[str, str]:
        """Whether a question can be stored now. That takes the database, but not the broker."""
        if not takes_work():
            raise SetupError("This worker is starting or stopping.")
        await readiness.require()
        return {"status": "ok"}

    return router


@contextmanager
def health_served(
    runtime: Runtime, listener: socket.socket, takes_work: Callable[[], bool]
) -> Iterator[None]:
    """Serve the two routes and nothing else, in a thread. Close the listener afterwards."""
    app = FastAPI(openapi_url=None)
    app.include_router(health_routes(runtime, takes_work))
    for kind in HANDLED:
        app.add_exception_handler(kind, as_problem)
    config = uvicorn.Config(app, **UVICORN_OPTIONS, timeout_graceful_shutdown=5)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="health", daemon=True)
    with listener:
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()
