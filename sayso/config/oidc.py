"""Single sign-on: the OpenID Connect provider, people's addresses, and the roles that its groups give."""

import re
import string
from collections.abc import Iterable
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from sayso.config.values import Deferred, Name, OneOrMore, Section, is_http_url

_ADDRESS = re.compile(r"[^\s@<>,;:]+@[^\s@<>,;:*]+")
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold_email(address: str) -> str:
    """Lower A to Z only. `str.lower` also turns the Kelvin sign into `k`, which is another's address."""
    return address.translate(_LOWER)


def _checked_email(address: str) -> str:
    if not (_ADDRESS.fullmatch(address) and address.isprintable()):
        raise ValueError("this is not one email address. Write it like ana@example.com")
    return fold_email(address)


Email = Annotated[str, Field(max_length=254), AfterValidator(_checked_email)]


def is_secure_url(url: str) -> bool:
    """Return whether the URL is HTTPS, or stays on this machine."""
    if not is_http_url(url):
        return False
    parts = urlsplit(url)
    try:
        return (
            parts.scheme == "https"
            or parts.hostname == "localhost"
            or ip_address(parts.hostname or "").is_loopback
        )
    except ValueError:
        return False


class Oidc(Section):
    """The OpenID Connect provider through which people sign in to the console."""

    issuer: Deferred
    """The issuer, exactly as in the provider's discovery document, such as `https://accounts.google.com`."""
    client_id: Deferred = Field(min_length=1)
    """The client id that the provider gave Sayso."""
    client_secret: Deferred = Field(min_length=1)
    """The client secret that the provider gave Sayso."""
    groups_claim: Deferred | None = Field(default=None, min_length=1)
    """The claim that lists a person's groups. Each tenant's `oidc.groups` says which roles they give."""


class TenantOidc(Section):
    """Roles from the sign-on provider's groups. See docs/how-to/single-sign-on.md#roles-from-groups."""

    groups: dict[str, OneOrMore[Name]] = Field(default_factory=dict)
    """The roles that each group in `groups_claim` gives, as in `{Buyers: [purchasing]}`.

    Only a listed person who has signed in gets them.
    """

    def roles_of(self, groups: Iterable[str]) -> frozenset[str]:
        return frozenset(role for group in groups for role in self.groups.get(group, ()))
