"""Add the storage on which a schedule's next tick was planned, and each run's archive."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("automations", sa.Column("storage", sa.Text()))
    op.add_column("runs", sa.Column("archive", sa.Text()))
    op.add_column("runs", sa.Column("archived_at", sa.BigInteger()))
    not_archived = sa.text("finished_at IS NOT NULL AND archive IS NULL")
    op.create_index(
        "runs_to_archive",
        "runs",
        ["tenant", "finished_at", "id"],
        postgresql_where=not_archived,
        sqlite_where=not_archived,
    )
