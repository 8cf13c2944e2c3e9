"""The HTTP server."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvicorn

from sayso.runtime import Runtime

# Uvicorn would prefer httptools if that is installed. It takes headers of any size, and drops the body of a
# request that offers an upgrade to HTTP/2.
UVICORN_OPTIONS: dict[str, Any] = {"http": "h11", "log_config": None, "access_log": False}
# For `asyncio.to_thread`. It is as many as FastAPI has for the routes that are not coroutines.
_THREADS = 40


class Server(uvicorn.Server):
    """Answers waiting requests as it stops. Uvicorn would wait for them, and then cut them off."""

    def __init__(self, config: uvicorn.Config, runtime: Runtime) -> None:
        super().__init__(config)
        self._changes = runtime.ledger.changes

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS, "request"))
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._changes.close()
        await super().shutdown(sockets)
