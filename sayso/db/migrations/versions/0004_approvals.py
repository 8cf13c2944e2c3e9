"""Add what approvals need for stages, batches, cover, grants and drills."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _mark_drills()
    _add_batches()
    op.add_column("incidents", sa.Column("reviewed_at", sa.BigInteger(), nullable=True))


def _mark_drills() -> None:
    op.add_column("runs", sa.Column("drill_of", sa.Text(), nullable=True))
    op.add_column("approvals", sa.Column("is_drill", sa.Boolean(), nullable=False, server_default=sa.false()))
    for name, table, column, where in (
        ("runs_of_drills", "runs", "drill_of", sa.text("drill_of IS NOT NULL")),
        ("approvals_of_drills", "approvals", "id", sa.text("is_drill")),
    ):
        op.create_index(name, table, ["tenant", column], postgresql_where=where, sqlite_where=where)


def _add_batches() -> None:
    op.add_column("asks", sa.Column("batch", sa.Text(), nullable=True))
    where = sa.text("batch IS NOT NULL")
    op.create_index("asks_by_batch", "asks", ["tenant", "batch"], postgresql_where=where, sqlite_where=where)
    op.add_column("votes", sa.Column("is_extra", sa.Boolean(), nullable=False, server_default=sa.false()))
