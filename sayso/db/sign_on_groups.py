"""The groups that the OpenID Connect provider named when an address last signed on.

Sayso does not hear of a removal from a group, so each list expires.
"""

from collections.abc import Collection

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import NOW, JsonText, required, tenant_table
from sayso.db.transaction import Transaction

sign_on_groups = tenant_table(
    "sign_on_groups",
    required("email", key=True),
    required("names", JsonText),
    required("expires_at", sa.BigInteger),
)

_row = sign_on_groups.c
_CURRENT = scope.select(sign_on_groups, _row.email, _row.names).where(_row.expires_at > NOW)
_THIS = _row.email == sa.bindparam("this_email")
_CURRENT_OF = _CURRENT.where(_THIS)
_REMOVE = scope.delete(sign_on_groups).where(_THIS | (_row.expires_at <= NOW))
_VALUES = {
    "names": sa.bindparam("new_names", type_=_row.names.type),
    "expires_at": NOW + sa.bindparam("ms", type_=sa.BigInteger),
}
_PUT = scope.Upsert(
    sign_on_groups, ("email",), new={"email": sa.bindparam("this_email"), **_VALUES}, existing=_VALUES
)


def replace(tx: Transaction, email: str, groups: Collection[str], lifetime_ms: int) -> None:
    tx.run(_REMOVE, this_email=email)
    if groups:
        tx.run(_PUT, this_email=email, new_names=sorted(groups), ms=lifetime_ms)


def of(tx: Transaction, email: str) -> list[str]:
    row = tx.run(_CURRENT_OF, this_email=email).first()
    return list(row.names) if row else []


def members_of(tx: Transaction, groups: Collection[str]) -> set[str]:
    """Return the addresses that are in any of the groups."""
    return {row.email for row in tx.run(_CURRENT) if any(name in groups for name in row.names)}
