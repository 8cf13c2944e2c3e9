"""Add what conversations need, and the state of schedules and triggers."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _add_automations()


def _add_automations() -> None:
    op.create_table(
        "automations",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("tenant", "kind", "name")),
        *(sa.Column(name, sa.Text()) for name in ("timing", "last_run_id", "skipped_because", "paused_by")),
        *(sa.Column(name, sa.BigInteger()) for name in ("next_at", "skipped_at")),
    )
