"""Matches a name from another file with the configured one.

Editors store `ç` as one character or as `c` and a cedilla, and both look the same. Letter case does matter.
"""

import unicodedata
from collections.abc import Collection, Iterator

from sayso.config.model import Config
from sayso.config.values import Section


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def as_configured(name: str, configured: Collection[str]) -> str:
    """Return the configured name that has the same letters, or else the name in its composed form."""
    if name in configured:
        return name
    name = composed(name)
    return next((known for known in configured if composed(known) == name), name)


def roles_named(config: Config, tenant_id: str) -> frozenset[str]:
    """Return each role that someone in the tenant has, or that a tool, a group or a rule asks for."""
    tenant = config.tenants[tenant_id]
    return frozenset(_roles_in((tenant, config.rules))) | tenant.group_roles


def _roles_in(part: object) -> Iterator[str]:
    if isinstance(part, Section):
        for key, value in part:
            if key in ("role", "roles"):
                yield from [value] if isinstance(value, str) else value or ()
            else:
                yield from _roles_in(value)
    elif isinstance(part, dict | tuple):
        for value in part.values() if isinstance(part, dict) else part:
            yield from _roles_in(value)
