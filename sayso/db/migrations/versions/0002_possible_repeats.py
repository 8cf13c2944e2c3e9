"""Remember which writes may have been done, which storage a run began on, and a thread's order."""

import sqlalchemy as sa
from alembic import op

from sayso.db import storage

revision = "0002"
down_revision = "0001"

_LEAVE = "status NOT IN ('queued', 'sending') OR COALESCE(verdict = 'allow' OR (verdict = 'ask' AND approved_digest = digest), FALSE)"


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column("runs", sa.Column("position", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("storage", sa.Text(), nullable=True))
    op.add_column(
        "calls", sa.Column("possibly_done", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("calls", sa.Column("storage", sa.Text(), nullable=True))
    op.add_column("calls", sa.Column("key_id", sa.Text(), nullable=True))
    op.drop_index("runs_by_thread", "runs")
    in_a_thread = sa.text("thread IS NOT NULL")
    op.create_index(
        "runs_by_thread",
        "runs",
        ["tenant", "thread", "position", "created_at"],
        postgresql_where=in_a_thread,
        sqlite_where=in_a_thread,
    )
    _let_unapproved_calls_be_held(connection)
    # An upgrade is no restore.
    connection.execute(
        sa.text("UPDATE runs SET storage = :storage WHERE finished_at IS NULL"),
        {"storage": storage.identity(connection)},
    )
    # Any error that a source answered with may have followed a commit. Of the writes that were in doubt,
    # an operator may have ruled one out while its attempt had not been seen to end.
    was_in_doubt = "EXISTS (SELECT 1 FROM contents WHERE contents.tenant = calls.tenant AND contents.run_id = calls.run_id AND contents.name = 'doubt:' || calls.id || ':' || calls.attempts)"
    unended = "status = 'failed' AND attempts > 0 AND ended_at IS NULL"
    op.execute(
        f"UPDATE calls SET possibly_done = TRUE, ended_at = CASE WHEN {was_in_doubt} THEN NULL ELSE closed_at END WHERE {unended}"  # noqa: S608
    )


def _let_unapproved_calls_be_held(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":
        op.drop_constraint("calls_run_only_with_leave", "calls")
        op.create_check_constraint("calls_run_only_with_leave", "calls", _LEAVE)
        return
    # SQLite's documented way to loosen a check without copying the table.
    version = connection.exec_driver_sql("PRAGMA schema_version").scalar_one()
    op.execute("PRAGMA writable_schema = ON")
    op.execute(
        "UPDATE sqlite_schema SET sql = replace(sql, '''queued'', ''held'', ', '''queued'', ') WHERE name = 'calls'"
    )
    op.execute(f"PRAGMA schema_version = {version + 1}")
    op.execute("PRAGMA writable_schema = RESET")
