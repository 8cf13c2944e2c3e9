"""Talks to the OpenID Connect provider, and decides which of its claims to believe.

Authlib does the protocol: discovery, PKCE, and the ID token's signature, issuer, audience, times and nonce.
It is imported on first use, to spare the memory of a server that has no sign-on.
"""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import anyio
import httpx2
import structlog
from cachetools import TTLCache

from sayso import redaction
from sayso.config.oidc import Oidc, fold_email, is_secure_url
from sayso.config.values import expand
from sayso.errors import SaysoError, SetupError

if TYPE_CHECKING:
    from authlib.integrations.starlette_client import StarletteOAuth2App

log = structlog.get_logger()

_PATIENCE_SECONDS = 20
_GOOGLE = "https://accounts.google.com"
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint")
# A client keeps the provider's endpoints and keys, so a withdrawn key is believed for this long at most.
_clients: TTLCache[Oidc, "StarletteOAuth2App"] = TTLCache(maxsize=4, ttl=300)


class ProviderFailed(SaysoError):
    """The provider could not be reached, or its answer was not valid. The log has the cause."""


class Attempt(NamedTuple):
    """The values that tie the provider's answer to one sign-on in one browser."""

    redirect_uri: str
    state: str
    nonce: str
    code_verifier: str


@dataclass(frozen=True)
class Identity:
    email: str | None
    """None unless the provider has verified it."""
    groups: frozenset[str]


async def authorization_url(oidc: Oidc, attempt: Attempt) -> str:
    async with _client(oidc) as client:
        # Some providers send groups only under one of these scopes, and others refuse a scope that they lack.
        wanted = {"profile", "groups", expand(oidc.groups_claim)} if oidc.groups_claim else set()
        offered = wanted.intersection(client.server_metadata.get("scopes_supported") or ())
        scope = " ".join(["openid", "email", *sorted(offered)])
        return str((await client.create_authorization_url(scope=scope, **attempt._asdict()))["url"])


async def identify(oidc: Oidc, attempt: Attempt, code: str) -> Identity:
    """Exchange the code, and return whom the provider vouches for. No token is kept."""
    async with _client(oidc) as client:
        groups_claim = oidc.groups_claim and expand(oidc.groups_claim)
        token = await client.fetch_access_token(
            attempt.redirect_uri, code=code, code_verifier=attempt.code_verifier
        )
        if (signed := await client.parse_id_token(token, attempt.nonce)) is None:
            raise SetupError("The provider sent no ID token.")
        sources: list[Mapping[str, Any]] = [signed]
        is_thin = not _rules_on_email(signed) or (groups_claim and groups_claim not in signed)
        if is_thin and "userinfo_endpoint" in client.server_metadata:
            # Given the ID token's claims, Authlib checks that both are about one subject.
            sources.append(await client.userinfo(token={**token, "userinfo": signed}))
        return identity_in(sources, groups_claim)


def identity_in(sources: list[Mapping[str, Any]], groups_claim: str | None) -> Identity:
    """Read the ID token's claims, and then those of the userinfo endpoint for what the token lacks."""
    # An address and its verdict come from one source, or one address could be vouched for by another's.
    claims = next(filter(_rules_on_email, sources), {})
    # Entra ID has `xms_edov` in place of `email_verified`. Some providers send either as text.
    is_verified = claims.get("email_verified", claims.get("xms_edov")) in (True, "true", "1")
    email = fold_email(claims["email"]) if is_verified else None
    # A private Google account stays "verified" for a company's address after its owner has left.
    if email and sources[0].get("iss") == _GOOGLE and not (claims.get("hd") or email.endswith("@gmail.com")):
        email = None
    named = next((each[groups_claim] for each in sources if groups_claim and groups_claim in each), None)
    if groups_claim and named is None:
        log.warning("the sign-on provider sent no groups", claim=groups_claim)
    groups = named if isinstance(named, list) else [named]
    return Identity(email, frozenset(group for group in groups if isinstance(group, str)))


def _rules_on_email(claims: Mapping[str, Any]) -> bool:
    """Return whether the claims give an address, and say whether it is verified."""
    return isinstance(claims.get("email"), str) and ("email_verified" in claims or "xms_edov" in claims)


@asynccontextmanager
async def _client(oidc: Oidc) -> AsyncIterator["StarletteOAuth2App"]:
    """Yield the provider's client. Whatever fails in the block is logged, and becomes `ProviderFailed`."""
    from authlib.common.errors import AuthlibBaseError

    try:
        with anyio.fail_after(_PATIENCE_SECONDS):
            if (client := _clients.get(oidc)) is None:
                client = _clients[oidc] = await _discover(oidc)
            yield client
    # A malformed answer raises nearly anything inside the library.
    except Exception as error:
        is_worded = isinstance(error, AuthlibBaseError | httpx2.HTTPError | SetupError)
        reason = redaction.scrub(str(error))[:300] if is_worded else None
        log.warning("single sign-on failed", kind=type(error).__name__, reason=reason)
        raise ProviderFailed from error


async def _discover(oidc: Oidc) -> "StarletteOAuth2App":
    from authlib.integrations.starlette_client import StarletteIntegration, StarletteOAuth2App

    if not is_secure_url(issuer := expand(oidc.issuer)):
        raise SetupError("`oidc.issuer` is not an HTTPS URL.")
    client = StarletteOAuth2App(
        StarletteIntegration("oidc"),
        client_id=expand(oidc.client_id),
        client_secret=expand(oidc.client_secret),
        issuer=issuer,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", "timeout": _PATIENCE_SECONDS},
    )
    metadata = await client.load_server_metadata()
    for name in _ENDPOINTS:
        if name in metadata and not is_secure_url(metadata[name]):
            raise SetupError(f"The provider's {name} is not an HTTPS URL.")
    methods = metadata.get("token_endpoint_auth_methods_supported") or ()
    if "client_secret_post" in methods and "client_secret_basic" not in methods:
        client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"  # noqa: S105
    return client
