"""Number the versions of runs and pins, and keep PostgreSQL from using a listing's index to find one row."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_LISTINGS = {
    "runs_by_age": ["created_at", "id"],
    "runs_by_person": ["person", "created_at", "id"],
    "calls_by_closing": ["tool", "closed_at"],
    "calls_for_the_funnel": ["day", "tool", "rule", "verdict", "status", "created_at"],
    "calls_by_status": ["status", "created_at", "id"],
}


def upgrade() -> None:
    for table in ("runs", "calls", "contents", "pins"):
        op.add_column(table, sa.Column("version", sa.Integer(), nullable=False, server_default="1"))
    for name, columns in _LISTINGS.items():
        table, condition = name.partition("_")[0], sa.text(f"{columns[0]} IS NOT NULL")
        op.drop_index(name, table)
        op.create_index(name, table, ["tenant", *columns], postgresql_where=condition)
