"""One account's sign-in to a hosted MCP server: OAuth's code flow, and the tokens on each request.

The SDK does discovery, registration, PKCE, `resource`, refresh and revocation.
"""

import asyncio
import json
from collections.abc import Coroutine
from time import monotonic
from typing import Any, TypeVar

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
)

from sayso.config.tools import McpServer, OAuth
from sayso.db import sign_ins
from sayso.redaction import scrub
from sayso.runtime import Runtime
from sayso.times import on_shared_loop
from sayso_workers.sources.base import SourceUnavailable, read_setting
from sayso_workers.sources.mcp.http import Endpoint
from sayso_workers.sources.mcp.single_send import SingleSendAuth
from sayso_workers.sources.mcp.token_store import Grant, TokenStore
from sayso_workers.sources.outcomes import bounded

T = TypeVar("T")

BY_SAYSO = "(configuration)"
"""Who signs an account out when its source has gone."""


class Account(SingleSendAuth):
    """The tokens of one person, or of the whole tenant. Its methods raise `SourceUnavailable`."""

    def __init__(
        self,
        runtime: Runtime,
        tenant_id: str,
        source: str,
        account: str,
        server: McpServer,
        callback: str | None = None,
    ) -> None:
        """`callback` is the address under which browsers come back. Only signing in needs it."""
        self._ledger, self._tenant_id = runtime.ledger, tenant_id
        self._source, self._account = source, account
        self._store = TokenStore(runtime.ledger, runtime.keys, tenant_id)
        # Signing in sends no headers, so the web process needs none of their variables.
        server = server.model_copy(update={"headers": {}})
        endpoint = Endpoint(server)
        self._grant = Grant(source=source, account=account, url=str(endpoint.url), server=server)
        try:
            self._app = OAuthApp(
                "Sayso",
                store=self._store,
                redirect_uri=callback and f"{callback}/{{issuer_hash}}",
                server_settings={str(endpoint.url): _settings(server, endpoint.url)},
                http_client_factory=lambda: httpx2.AsyncClient(
                    transport=endpoint.connections(), trust_env=False
                ),
            )
            user_id = json.dumps([tenant_id, source, account])
            self._auth = self._app.auth(str(endpoint.url), user_id=user_id)
        except (OAuthError, ValueError):
            raise SourceUnavailable(
                "The MCP server's `url`, `oauth.issuer` or scopes cannot be used."
            ) from None
        super().__init__(self._auth)

    def __eq__(self, other: object) -> bool:
        """Make an account one owner of hidden tokens across its connections, so that old ones are dropped."""
        return isinstance(other, Account) and other._auth.user_id == self._auth.user_id

    def __hash__(self) -> int:
        return hash(self._auth.user_id)

    def start_sign_in(self, session: str) -> str:
        """Return the address at which to sign in. Only this browser session can finish."""
        with self._ledger.read(self._tenant_id) as tx:
            scopes = (sign_ins.get(tx, self._source, self._account).scopes or "").split()
        return _result(self._auth.start_authorization(session_id=session, additional_scopes=scopes)).url

    def finish_sign_in(self, callback_url: str, session: str, by: str) -> None:
        """Exchange the code for tokens, and wake the runs that wait for them."""
        finishing = self._app.finish_authorization(
            callback_url, user_id=self._auth.user_id, session_id=session
        )
        if not _result(finishing).repeated:
            with self._ledger.write(self._tenant_id) as tx:
                self._store.keep_grant(tx, self._grant)
                sign_ins.note_signed_in(tx, self._source, self._account, by)

    def sign_out(self, by: str, *, revoke: bool = True) -> bool | None:
        """Delete the tokens. Return whether their server has revoked them too, or None if there were none."""
        revoked = _result(self._auth.delete_tokens(revoke=revoke))
        with self._ledger.write(self._tenant_id) as tx:
            row = sign_ins.get(tx, self._source, self._account, locking=True)
            if had_grant := self._store.drop_grant(tx, self._grant):
                sign_ins.note_signed_out(tx, row.source, row.account, by, revoked=revoked)
            # After a change of `url`, the account may already have signed in at the new address.
            others = {(grant.source, grant.account) for grant in self._store.grants(tx)}
            if by != BY_SAYSO or (row.source, row.account) not in others:
                sign_ins.remove(tx, row.source, row.account)
        return revoked if had_grant else None

    async def _note_refusal(self, error: OAuthError, began: float) -> OAuthError:
        """If signing in again would help, make later calls wait for that. Return the error to report."""
        if not isinstance(error, AuthorizationRequiredError):
            return error
        scopes = set(error.challenge.scopes) if error.challenge else set()
        if error.reason == "insufficient_scope":
            tokens = await self._auth.get_tokens()
            if tokens and scopes <= set(tokens.requested_scopes):
                return OAuthError("The account was not granted a scope that this needs")

        def store() -> None:
            with self._ledger.write(self._tenant_id) as tx:
                ms_ago = int((monotonic() - began) * 1000)
                sign_ins.note_lapsed(tx, self._source, self._account, ms_ago=ms_ago, scopes=scopes)

        await asyncio.to_thread(store)
        who = self._account or "an operator"
        return OAuthError(f"{who} has to sign in to {self._source}, under Connections in the console")


def _settings(server: McpServer, url: httpx2.URL) -> ServerSettings:
    oauth, client = server.oauth or OAuth(), None
    issuer = read_setting(oauth.issuer) if oauth.issuer else None
    if oauth.client_id:
        client = RegisteredClient(
            # This issuer is never taken from the server, which could then send the secret anywhere.
            issuer=issuer or f"{url.scheme}://{url.netloc.decode()}",
            client_id=read_setting(oauth.client_id),
            client_secret=read_setting(oauth.client_secret) if oauth.client_secret else None,
        )
    return ServerSettings(
        client=client,
        issuer=issuer,
        scopes=oauth.scopes or None,
        allow_insecure_http=server.allow_insecure_http,
    )


def _result(step: Coroutine[Any, Any, T]) -> T:
    try:
        return on_shared_loop(step).result()
    except PreRegistrationRequiredError as error:
        problem = (
            f"{error.issuer} does not register clients by itself. Register one there with the redirect URI "
            f"{error.redirect_uri} and set `oauth.client_id`, `oauth.client_secret` and `oauth.issuer`."
        )
    except OAuthError as error:
        problem = f"{str(error).partition('. ')[0]}."  # the rest is advice on the SDK's own arguments
    raise SourceUnavailable(bounded(scrub(problem)))
