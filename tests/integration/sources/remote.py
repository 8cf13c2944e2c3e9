"""A server of the official SDK on loopback, behind a front that a test can watch and make misbehave."""

import json
import socket
import threading
from base64 import b64encode
from contextlib import contextmanager
from urllib.parse import parse_qs

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tests.integration.sources.support import until

CLIENT = {"client_id": "sayso", "client_secret": "the-client-secret", "scopes": ["orders"]}


class PagedServer(MCPServer):
    async def _handle_list_tools(self, context, params):
        listing = await super()._handle_list_tools(context, params)
        start = int(params.cursor) if params and params.cursor else 0
        following = str(start + 1) if start + 1 < len(listing.tools) else None
        return listing.model_copy(
            update={"tools": listing.tools[start : start + 1], "next_cursor": following}
        )


class Remote:
    """It is its own authorization server too. With `older`, it does not know the current revision's probe."""

    def __init__(self, *, older=False, json_response=False):
        self.older = older
        self.requests, self.orders, self.issued = [], [], []
        self.tokens = None
        """When set, the bearer tokens that it takes."""
        self.instead = None
        """An ASGI application that answers the next call."""
        self.token_endpoint = None
        self.lost_sessions = set()
        server = PagedServer("remote", log_level="CRITICAL")

        @server.tool()
        def order(part: str) -> str:
            self.orders.append(part)
            return f"Ordered {part}."

        @server.tool()
        def whoami(context: Context) -> str:
            return context.request_context.request.headers.get("authorization", "nobody")

        self.sdk = server.streamable_http_app(json_response=json_response)

    def methods(self, method):
        return [each for each in self.requests if each["method"] == method]

    def end_sessions(self):
        self.lost_sessions |= {each["headers"].get("mcp-session-id") for each in self.requests} - {None}

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.sdk(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        method = json.loads(body).get("method") if body.startswith(b"{") else None
        self.requests.append({"method": method, "path": request.url.path, "headers": dict(request.headers)})
        unread = [{"type": "http.request", "body": body}]

        async def again():
            return unread.pop() if unread else await receive()

        return await self._answerer(request, body, method)(scope, again, send)

    def _answerer(self, request, body, method):
        credentials = request.headers.get("authorization", "")
        if request.url.path == "/.well-known/oauth-authorization-server":
            endpoint = self.token_endpoint or f"{self.origin}/token"
            return JSONResponse({"issuer": self.origin, "token_endpoint": endpoint})
        if request.url.path == "/token":
            return self._issue(credentials, parse_qs(body.decode()))
        if (
            request.url.path.rstrip("/") != "/mcp"
            or request.headers.get("mcp-session-id") in self.lost_sessions
        ):
            return Response(status_code=404)
        if self.tokens is not None and credentials.removeprefix("Bearer ") not in self.tokens:
            return Response(status_code=401, headers={"www-authenticate": 'Bearer error="invalid_token"'})
        if method == "server/discover" and self.older:
            return Response(status_code=400)
        if method == "tools/call" and self.instead:
            instead, self.instead = self.instead, None
            return instead
        return self.sdk

    def _issue(self, credentials, form):
        basic = "Basic " + b64encode(b"sayso:the-client-secret").decode()
        if credentials != basic and form.get("client_secret") != ["the-client-secret"]:
            return JSONResponse({"error": "invalid_client"}, 401)
        self.issued.append(form)
        self.tokens = [f"issued-{len(self.issued)}-at-{self.port}"]
        return JSONResponse({"access_token": self.tokens[0], "token_type": "Bearer", "expires_in": 3600})


@contextmanager
def serving(remote, **tls):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        remote.port = listener.getsockname()[1]
        remote.origin = f"{'https' if tls else 'http'}://127.0.0.1:{remote.port}"
        remote.url = f"{remote.origin}/mcp"
        server = uvicorn.Server(uvicorn.Config(remote, log_config=None, timeout_graceful_shutdown=1, **tls))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        until(lambda: server.started)
        try:
            yield remote
        finally:
            server.should_exit = True
            thread.join()
