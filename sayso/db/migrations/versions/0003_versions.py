"""Number the versions of runs and pins, so that a worker can tell what has changed since it looked."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("runs", "calls", "contents", "pins"):
        op.add_column(table, sa.Column("version", sa.Integer(), nullable=False, server_default="1"))
