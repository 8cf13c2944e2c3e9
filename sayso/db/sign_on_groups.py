"""The groups that the OpenID Connect provider named when an address last signed on.

Sayso does not hear of a removal from a group, so each list expires. An expired list gives no roles, and is
kept because it tells what its holder's earlier runs may have read.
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
_ALL = scope.select(sign_on_groups, _row.email, _row.names)
_CURRENT = _ALL.where(_row.expires_at > NOW)
_THIS = _row.email == sa.bindparam("this_email")
_CURRENT_OF = _CURRENT.where(_THIS)
_LAST_OF = _ALL.where(_THIS)
_REMOVE = scope.delete(sign_on_groups).where(_THIS)
_EXPIRED = scope.select(sign_on_groups, _row.email).where(_row.expires_at <= NOW).order_by(_row.email)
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


def forget_unlisted(tx: Transaction, listed: Collection[str | None]) -> None:
    """Remove the expired lists of addresses that nobody has any more."""
    tx.run_each(_REMOVE, [{"this_email": row.email} for row in tx.run(_EXPIRED) if row.email not in listed])


def of(tx: Transaction, email: str, *, even_expired: bool = False) -> list[str]:
    row = tx.run(_LAST_OF if even_expired else _CURRENT_OF, this_email=email).first()
    return list(row.names) if row else []


def members_of(tx: Transaction, groups: Collection[str]) -> set[str]:
    """Return the addresses that are in any of the groups."""
    return {row.email for row in tx.run(_CURRENT) if any(name in groups for name in row.names)}
