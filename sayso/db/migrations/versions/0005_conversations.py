"""Add what conversations need, and the state of schedules and triggers."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("held_questions", sa.Column("material", sa.Text(), nullable=True))
    _add_automations()
    _add_files()


def _add_automations() -> None:
    op.create_table(
        "automations",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("tenant", "kind", "name")),
        *(sa.Column(name, sa.Text()) for name in ("timing", "last_run_id", "skipped_because", "paused_by")),
        *(sa.Column(name, sa.BigInteger()) for name in ("next_at", "skipped_at")),
    )


def _add_files() -> None:
    op.create_table(
        "files",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("tenant", "id", "run_id")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("person", "attachment")),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Column("reading", sa.Text(), nullable=False),
    )
    op.create_index(
        "files_by_run", "files", ["tenant", "run_id"], postgresql_where=sa.text("run_id IS NOT NULL")
    )
