"""What fatigue keeps beside the approvals and their votes."""

import sqlalchemy as sa

from approvals.store import belongs_to_approval
from sayso.ledger.tables import metadata, required

incidents = sa.Table(
    "incidents",
    metadata,
    required("tenant", key=True),
    required("approval_id", key=True),
    required("person", key=True),
    required("created_at", sa.BigInteger),
    belongs_to_approval("incidents"),
)

flagged_approvers = sa.Table(
    "flagged_approvers",
    metadata,
    required("tenant", key=True),
    required("person", key=True),
    required("last_flagged_at", sa.BigInteger),
)
