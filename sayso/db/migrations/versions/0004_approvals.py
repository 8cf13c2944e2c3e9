"""Add what approvals need for stages, batches, cover, grants and drills."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _add_stages_and_cover()
    _mark_drills()
    _add_grants()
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


def _add_grants() -> None:
    names = ("approval_id", "run_id", "call_id", "person", "planner_kind", "planner", "tool")
    terms = ("asks", "granters", "settings", "may_vary", "may_lower")
    op.create_table(
        "grants",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("tenant", "id")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in (*names, *terms)),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("times", "used")),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("created_at", "expires_at")),
        sa.Column("rule", sa.Text(), nullable=True),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.Column("revoked_by", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["tenant", "run_id"], ["runs.tenant", "runs.id"], name="grants_run"),
        sa.CheckConstraint("used <= times", name="grants_keep_their_count"),
    )
    op.create_index("grants_one_an_approval", "grants", ["tenant", "approval_id"], unique=True)
    op.create_index("grants_by_expiry", "grants", ["tenant", "expires_at"])
    op.add_column("votes", sa.Column("grant_for", sa.BigInteger(), nullable=True))
    op.add_column("votes", sa.Column("grant_times", sa.Integer(), nullable=True))
    op.add_column("calls", sa.Column("grant_id", sa.Text(), nullable=True))
    where = sa.text("grant_id IS NOT NULL")
    op.create_index(
        "calls_under_grants", "calls", ["tenant", "created_at"], postgresql_where=where, sqlite_where=where
    )


def _add_stages_and_cover() -> None:
    op.add_column("approvals", sa.Column("stages", sa.Text(), nullable=True))
    op.add_column("votes", sa.Column("stage", sa.Integer(), nullable=False, server_default="1"))
    op.add_column("votes", sa.Column("on_behalf_of", sa.Text(), nullable=True))
    op.create_table(
        "covers",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("delegate", sa.Text(), nullable=False),
        sa.Column("starts_at", sa.BigInteger(), nullable=False),
        sa.Column("ends_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "person"),
    )
