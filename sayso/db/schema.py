"""Which version of the schema a database has, and bringing it up to date."""

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from sayso.errors import SetupError

if TYPE_CHECKING:
    from alembic.config import Config

# Revisions are numbered in order, so that a newer schema can be told from an older one.
HEAD = "0008"


def stored_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return revision


def require_current(engine: sa.Engine) -> None:
    if not _is_current(engine):
        raise SetupError("The database's schema is missing or out of date. Run `sayso migrate`.")


def migrate(engine: sa.Engine) -> bool:
    """Return whether anything changed. Safe to run from several processes at once."""
    if _is_current(engine):
        return False
    from alembic import command  # slow to import, and seldom needed

    with engine.begin() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            connection.execute(sa.text("SELECT pg_advisory_xact_lock(hashtext('sayso migrate'))"))
            # Waiting longer for a table would hold up every query queued behind this one.
            connection.execute(sa.text("SET LOCAL lock_timeout = '10s'"))
        command.upgrade(alembic_config(connection), "head")
    return True


def alembic_config(connection: sa.Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config


def _is_current(engine: sa.Engine) -> bool:
    # Workers ask this often, and a rollback would make psycopg forget its prepared statements.
    with engine.begin() as connection:
        revision = stored_revision(connection)
    if revision is not None and revision > HEAD:
        raise SetupError(
            f"The database has schema {revision}, and this version of Sayso knows only up to {HEAD}. "
            "Upgrade Sayso."
        )
    return revision == HEAD
