"""The audit trail's own tables. A run's events are in the ledger's."""

import sqlalchemy as sa

from sayso.db.tables import JsonText, metadata, partial_index, required

actions = sa.Table(
    "actions",
    metadata,
    required("tenant", key=True),
    required("id", key=True),
    required("type"),
    required("at", sa.BigInteger),
    required("person"),
    required("data", JsonText),
    required("unsealed", sa.Boolean),
    partial_index("actions_to_seal", "tenant", "at", where="unsealed"),
)

# No foreign key, as a seal has to outlast the removal of what it covers.
seals = sa.Table(
    "seals",
    metadata,
    required("tenant", key=True),
    required("number", sa.BigInteger, key=True),
    required("at", sa.BigInteger),
    required("kind"),
    required("subject"),
    required("after", sa.Integer),
    required("start"),
    required("through", sa.Integer),
    required("head"),
    required("previous"),
    required("key_id"),
    required("mac"),
    sa.Index("seals_by_subject", "tenant", "subject"),
)
