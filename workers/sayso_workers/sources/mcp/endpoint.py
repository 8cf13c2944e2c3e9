"""A remote MCP server's address, and the credentials that are bound to it."""

import re

import httpx2
from mcp.client.oauth import BearerAuth, ClientCredentialsAuth, OAuthError

from sayso.config.sources import McpServer, OAuth
from sayso.config.values import expand
from sayso.errors import SetupError
from sayso_workers.sources.base import SourceUnavailable

_HEADER_VALUE = re.compile(r"[\t -~]*")
# Many servers close an idle connection after 5 s, and a call that crossed with that would be uncertain.
_POOL = httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2.0)


class Endpoint:
    """It outlives a connection, and so does the token that it has fetched."""

    def __init__(self, server: McpServer) -> None:
        """Raises `SourceUnavailable`, quoting no value: any of them may hold a secret."""
        try:
            self.url = _http_url("url", server.url or "")
            self._proxy = _http_url("proxy", server.proxy) if server.proxy else None
            self.headers = httpx2.Headers(
                {name: _header(name, each) for name, each in server.headers.items()}
            )
            self.auth: httpx2.Auth | None = None
            if server.oauth:
                self.auth = self._client_credentials(server.oauth, server.allow_insecure_http)
            elif server.token:
                token = expand(server.token).strip()
                self.auth = BearerAuth(token, allow_insecure_http=server.allow_insecure_http)
        except SetupError as error:
            raise SourceUnavailable(str(error)) from None
        except (OAuthError, ValueError) as error:
            raise SourceUnavailable(
                "The MCP server's `url`, `oauth.issuer` or scopes cannot be used."
            ) from error

    def is_at(self, url: httpx2.URL) -> bool:
        """Servers commonly redirect to add or drop a last slash."""
        same_path = url.path.rstrip("/") == self.url.path.rstrip("/")
        return _origin(url) == _origin(self.url) and same_path and url.query == self.url.query

    def connections(self) -> httpx2.AsyncHTTPTransport:
        """The environment's proxies are not used: whoever set them did not choose who sees this token."""
        return httpx2.AsyncHTTPTransport(proxy=self._proxy, limits=_POOL)

    def _client_credentials(self, oauth: OAuth, allow_insecure_http: bool) -> httpx2.Auth:
        # The issuer is never taken from the server, which could then send the secret anywhere.
        issuer = expand(oauth.issuer) if oauth.issuer else _origin(self.url)
        issuer_origin = _origin(_http_url("oauth.issuer", issuer))

        async def confine(request: httpx2.Request) -> None:
            # The SDK asks the server for its metadata, with a GET and with a probe in JSON.
            is_question = request.method == "GET" or request.headers.get("content-type") == "application/json"
            origin = _origin(request.url)
            if origin != issuer_origin and not (origin == _origin(self.url) and is_question):
                raise OAuthError(f"It led to {origin}, which is not the issuer's origin")

        return ClientCredentialsAuth(
            str(self.url),
            issuer=issuer,
            client_id=expand(oauth.client_id),
            client_secret=expand(oauth.client_secret),
            scopes=oauth.scopes,
            allow_insecure_http=allow_insecure_http,
            http_client_factory=lambda: httpx2.AsyncClient(
                transport=self.connections(), event_hooks={"request": [confine]}, trust_env=False
            ),
        )


def _origin(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _http_url(key: str, written: str) -> httpx2.URL:
    try:
        url = httpx2.URL(expand(written))
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise SetupError(f"The MCP server's `{key}` is not an HTTP URL.")
    return url


def _header(name: str, written: str) -> str:
    if not _HEADER_VALUE.fullmatch(value := expand(written).strip()):
        raise SetupError(f"The header {name} holds a line break, or a character that is not ASCII.")
    return value
