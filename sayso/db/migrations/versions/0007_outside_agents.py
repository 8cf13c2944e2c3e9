"""Add agent tokens, and what ties an outside agent's runs and calls to its token."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_TEXT_COLUMNS = {
    "tokens": ("agent",),
    "runs": ("token_id", "session_key"),
    "calls": ("token_id", "request_key", "request_digest", "taken_by"),
}


def upgrade() -> None:
    for table, names in _TEXT_COLUMNS.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Text()))
    op.add_column("tokens", sa.Column("expires_at", sa.BigInteger()))
    _index_where_set("runs_by_token", "runs", "token_id", "finished_at")
    _index_where_set("calls_by_token", "calls", "token_id", "closed_at")
    _index_where_set("calls_by_request", "calls", "request_key", unique=True)


def _index_where_set(name: str, table: str, *columns: str, unique: bool = False) -> None:
    is_set = sa.text(f"{columns[0]} IS NOT NULL")
    op.create_index(
        name, table, ["tenant", *columns], unique=unique, postgresql_where=is_set, sqlite_where=is_set
    )
