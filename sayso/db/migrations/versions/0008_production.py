"""Add the storage on which a schedule's next tick was planned."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("automations", sa.Column("storage", sa.Text()))
