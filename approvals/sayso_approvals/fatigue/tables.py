"""What fatigue keeps beside the approvals and their votes."""

import sqlalchemy as sa

from sayso.db.tables import metadata, required
from sayso_approvals.store import belongs_to_approval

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
