"""The migrations and the tables say the same thing."""

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

import sayso_orchestrator.console.sessions
import sayso_orchestrator.worker_app  # noqa: F401 - it imports every service, and so their tables
from sayso.db import schema
from sayso.db.tables import metadata
from sayso.errors import SetupError


def described(engine):
    """As the database tells it. Alembic's own comparison passes over checks and partial indexes."""
    inspector = sa.inspect(engine)

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(inner) for key, inner in value.items()}
        return str(value)

    listings = ("columns", "indexes", "check_constraints", "foreign_keys", "unique_constraints")
    return {
        table: {
            "key": inspector.get_pk_constraint(table),
            **{
                kind: sorted(map(plain, getattr(inspector, f"get_{kind}")(table)), key=str)
                for kind in listings
            },
        }
        for table in inspector.get_table_names()
        if table != "alembic_version"
    }


def test_the_migrations_build_exactly_what_the_tables_describe(new_engine):
    migrated, declared = new_engine(), new_engine()
    assert schema.migrate(migrated)
    metadata.create_all(declared)
    assert described(migrated) == described(declared)
    assert described(migrated).keys() >= {"runs", "approvals"}


def test_head_is_the_last_migration_and_migrating_again_changes_nothing(ledger):
    with ledger.engine.connect() as connection:
        assert ScriptDirectory.from_config(schema.alembic_config(connection)).get_heads() == [schema.HEAD]
        assert schema.stored_revision(connection) == schema.HEAD
    assert not schema.migrate(ledger.engine)


def test_a_missing_schema_is_refused(new_engine):
    with pytest.raises(SetupError, match="sayso migrate"):
        schema.require_current(new_engine())


def test_a_newer_schema_is_refused_and_left_alone(ledger):
    with ledger.engine.begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    for use in (schema.migrate, schema.require_current):
        with pytest.raises(SetupError, match=r"schema 9999.*Upgrade Sayso"):
            use(ledger.engine)
