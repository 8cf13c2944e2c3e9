"""Add sign-ins to hosted MCP servers, and their encrypted tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "sign_ins",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("tenant", "source", "account")),
        *(sa.Column(name, sa.Text()) for name in ("signed_by", "scopes")),
        *(sa.Column(name, sa.BigInteger()) for name in ("signed_at", "awaited_until")),
    )
    op.create_table(
        "oauth_values",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("tenant", "key")),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.BigInteger()),
    )
