"""A hosted MCP server, which takes only the tokens that a real authorization server has issued for it."""

import asyncio
import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2
from mcp.server.mcpserver import Context, MCPServer
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tests.support import npm

_SCRIPT = Path(__file__).with_name("authorization.mjs")


@contextmanager
def authorization_server():
    command = ["node", _SCRIPT, npm.install("oidc-provider", "9.16.1")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:
        issuer = node.stdout.readline().strip()
        assert issuer.startswith("http://127.0.0.1:")
        yield issuer


def consent(url, login):
    """Go through the authorization server's pages, as a browser would. Return where it sends the browser."""
    issuer = url.partition("/auth?")[0]
    with httpx2.Client(base_url=issuer, trust_env=False) as browser:
        while url.startswith((f"{issuer}/", "/")):
            response = browser.get(url)
            if not response.is_redirect:
                assert response.status_code == 200, response.text
                prompt = re.search(r'name="prompt" value="(\w+)"', response.text)[1]
                response = browser.post(url, data={"prompt": prompt, "login": login, "password": "any"})
            url = response.headers["location"]
    return url


class Hosted:
    def __init__(self, issuer, *, speaks_sse=False):
        self.issuer = issuer
        self.notes = []
        self.open_requests = 0
        self.rejected = set()
        """Access tokens that it no longer takes."""
        self.rejects_together = None
        """A barrier at which requests with such a token wait for each other, once."""
        self.fails_next_note = False
        """The next note is stored, and then answered with a 401."""
        self.loses_session = False
        """The next call is answered with a 404, and its stream stays open."""
        self._earlier = 0
        self._earlier = len(self.issued)
        server = MCPServer("notes", log_level="CRITICAL")

        @server.tool()
        def whoami(context: Context) -> str:
            request = context.request_context.request
            return f"{request.scope['login']}, with {request.headers['authorization']}"

        @server.tool()
        def note(title: str, context: Context) -> str:
            self.notes.append((context.request_context.request.scope["login"], title))
            return f"Stored in the notebook of {self.notes[-1][0]}."

        @server.tool()
        def audit() -> str:
            return "All is in order."

        self.sdk = server.sse_app(sse_path="/mcp") if speaks_sse else server.streamable_http_app()

    @property
    def issued(self):
        """The token endpoint's answers since this server was made."""
        return httpx2.get(f"{self.issuer}/issued", trust_env=False).json()[self._earlier :]

    def about(self, token):
        url = f"{self.issuer}/token/introspection"
        return httpx2.post(url, data={"token": token}, auth=("notes", "notes"), trust_env=False).json()

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.sdk(scope, receive, send)
        request = Request(scope, receive)
        unread = [{"type": "http.request", "body": await request.body()}]
        parameters = json.loads(unread[0]["body"] or "{}").get("params", {})

        async def again():
            return unread.pop() if unread else await receive()

        answerer = await asyncio.to_thread(self._answerer, request, parameters)
        self.open_requests += 1
        try:
            return await answerer(scope, again, send)
        finally:
            self.open_requests -= 1

    def _answerer(self, request, parameters):
        if request.url.path == "/metadata":
            return JSONResponse(
                {"resource": self.url, "authorization_servers": [self.issuer], "scopes_supported": ["notes"]}
            )
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token in self.rejected and (barrier := self.rejects_together):
            barrier.wait()
            self.rejects_together = None
        about = self.about(token) if token and token not in self.rejected else {}
        if not about.get("active") or about["aud"] != self.url:
            return self._challenge(401, 'error="invalid_token"')
        if parameters.get("name") == "audit" and "admin" not in about["scope"].split():
            return self._challenge(403, 'error="insufficient_scope", scope="admin"')
        if parameters.get("name") == "note" and self.fails_next_note:
            self.fails_next_note = False
            self.notes.append((about["sub"], parameters["arguments"]["title"]))
            return self._challenge(401, 'error="invalid_token"')
        if "name" in parameters and self.loses_session:
            self.loses_session = False
            return Response(status_code=404)
        request.scope["login"] = about["sub"]
        return self.sdk

    def _challenge(self, status, details):
        challenge = f'Bearer {details}, resource_metadata="{self.origin}/metadata"'
        return Response(status_code=status, headers={"www-authenticate": challenge})
