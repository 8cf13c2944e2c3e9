"""The HTTP server."""

import socket

import uvicorn

from sayso.runtime import Runtime


class Server(uvicorn.Server):
    """Answers waiting requests as it stops. Uvicorn would wait for them, and then cut them off."""

    def __init__(self, config: uvicorn.Config, runtime: Runtime) -> None:
        super().__init__(config)
        self._changes = runtime.ledger.changes

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._changes.close()
        await super().shutdown(sockets)
