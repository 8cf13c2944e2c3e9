"""Warns when a failover could lose commits, and so repeat a write."""

import sqlalchemy as sa
import structlog

from sayso.db.ledger import Ledger

log = structlog.get_logger()

CHECK_SECONDS = 600
# Any role may count these rows, though it sees few of their columns.
_IS_ASYNCHRONOUS = sa.text(
    "SELECT current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication)"
)


def warn_if_asynchronous(ledger: Ledger) -> None:
    """Log a warning if PostgreSQL has standbys, but no synchronous one.

    It is no error, since the standby may be a read replica that is never promoted.
    """
    with ledger.across_tenants() as connection:
        if connection.dialect.name == "postgresql" and connection.scalar(_IS_ASYNCHRONOUS):
            log.warning(
                "PostgreSQL has a standby, but no synchronous one; promoting it could repeat a write",
                remedy="set synchronous_standby_names, or treat a promotion as a restore",
            )
