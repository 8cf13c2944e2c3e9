"""Add what production needs: a schedule's storage, archives, single sign-on, and spend for each connection."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("automations", sa.Column("storage", sa.Text()))
    op.add_column("runs", sa.Column("archive", sa.Text()))
    op.add_column("runs", sa.Column("archived_at", sa.BigInteger()))
    for name, columns, condition in (
        ("runs_to_archive", ["finished_at", "id"], sa.text("finished_at IS NOT NULL AND archive IS NULL")),
        ("runs_archived", ["finished_at"], sa.text("archive IS NOT NULL")),
    ):
        op.create_index(
            name, "runs", ["tenant", *columns], postgresql_where=condition, sqlite_where=condition
        )
    op.add_column("tokens", sa.Column("secret_shown_at", sa.BigInteger()))
    op.add_column("console_sessions", sa.Column("issuer", sa.Text()))
    op.add_column("console_sessions", sa.Column("email", sa.Text()))
    op.create_table(
        "sign_on_groups",
        sa.Column("tenant", sa.Text(), primary_key=True),
        sa.Column("email", sa.Text(), primary_key=True),
        sa.Column("names", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
    )
    # SQLite cannot change a primary key. The table has one row for each tenant and day.
    days = op.get_bind().execute(sa.text("SELECT tenant, day, 0 AS writer, cost FROM spend")).mappings().all()
    op.drop_table("spend")
    spend = op.create_table(
        "spend",
        sa.Column("tenant", sa.Text(), primary_key=True),
        sa.Column("day", sa.Integer(), primary_key=True),
        sa.Column("writer", sa.Integer(), primary_key=True),
        sa.Column("cost", sa.BigInteger(), nullable=False),
    )
    op.bulk_insert(spend, [dict(day) for day in days])
