"""Two APIs on loopback: an ordinary FastAPI service, and one that answers exactly as a test says."""

import socket
import threading
from contextlib import suppress
from enum import StrEnum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, Form, Header, HTTPException, Query
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

from tests.integration.sources.support import until

TOKEN = "cmms-5ecret-token"


class Status(StrEnum):
    OPEN = "open"
    DONE = "done"


class Task(BaseModel):
    title: str
    subtasks: list["Task"] = []


class Comment(BaseModel):
    text: str = Field(min_length=1)
    author: str
    notify: bool = True
    tasks: list[Task] = []


class Changes(BaseModel):
    priority: int = 3
    assignee: str | None = None


def cmms_app(comments):  # noqa: C901 - one function for each route
    def signed_in(
        bearer: Annotated[object, Depends(HTTPBearer())], x_organization_id: Annotated[int, Header()]
    ):
        if (bearer.credentials, x_organization_id) != (TOKEN, 17):
            raise HTTPException(403)

    app = FastAPI(dependencies=[Depends(signed_in)])

    @app.get("/workorders")
    def search(
        status: Annotated[list[Status] | None, Query()] = None, overdue: bool = False, limit: int = 20
    ):
        return {"status": status, "overdue": overdue, "limit": limit}

    @app.get("/workorders/export")
    def export():
        return "every order"

    @app.get("/workorders/{id}")
    def read(id: str):  # noqa: A002
        """One work order."""
        if id == "404":
            raise HTTPException(404, "No such order.")
        return {"id": id}

    @app.patch("/workorders/{id}")
    def change(id: int, changes: Changes):  # noqa: A002
        return changes.model_dump(exclude_unset=True)

    @app.post("/workorders/{id}/comments", status_code=201)
    def comment(id: int, comment: Comment, idempotency_key: Annotated[str | None, Header()] = None):  # noqa: A002
        comments.append({"order": id, "key": idempotency_key, **comment.model_dump()})
        return {"number": len(comments)}

    @app.put("/workorders/{id}/labels")
    def label(id: int, labels: list[str]):  # noqa: A002
        return labels

    @app.post("/workorders/{id}/close")
    def close(id: int, changes: Changes | None = None):  # noqa: A002
        return {"changes": changes}

    @app.post("/readings")
    def record(meter: Annotated[str, Form()], values: Annotated[list[float], Form()]):
        return {meter: values}

    @app.delete("/workorders/{id}", status_code=204)
    def remove(id: int):  # noqa: A002
        pass

    return app


class Cmms:
    def __init__(self):
        self.comments = []
        app = cmms_app(self.comments)
        self.spec = app.openapi()
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.headers = {"Authorization": f"Bearer {TOKEN}", "x-organization-id": "17"}
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)

    def __enter__(self):
        self._thread.start()
        until(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()


def reply(status=200, body=b"{}", **headers):
    headers = {"content_type": "application/json", "content_length": len(body)} | headers
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + body


class Scripted(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.script(reply())

    def script(self, *replies):
        """Each is bytes to send, or a function that takes the handler. The last one repeats."""
        upcoming = iter(replies)
        self.next_reply = lambda: next(upcoming, replies[-1])

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(OSError):
            super().handle()

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        line = f"{self.command} {self.requestline.split()[1]}"
        request = SimpleNamespace(line=line, headers=self.headers, body=body, port=self.client_address[1])
        self.server.requests.append(request)
        if callable(answer := self.server.next_reply()):
            answer(self)
            self.close_connection = True
        else:
            self.wfile.write(answer)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer  # noqa: N815
