"""A transaction reaches one tenant's rows."""

import pytest
import sqlalchemy as sa

import sayso_orchestrator.worker_app  # noqa: F401 - it imports every service, and so their tables
from sayso.db import scope, tables, tokens


def test_every_table_needs_a_tenant():
    assert "approvals" in tables.metadata.tables
    for table in tables.metadata.tables.values():
        assert not table.c.tenant.nullable, table.name


def test_a_statement_that_scope_did_not_build_is_refused(ledger):
    table = tables.tokens
    for statement in (sa.select(table), sa.insert(table), sa.delete(table), sa.text("SELECT * FROM tokens")):
        with ledger.write("a") as tx:
            with pytest.raises(TypeError, match="within a tenant"):
                tx.run(statement)
            with pytest.raises(TypeError, match="within a tenant"):
                tx.run_each(statement, [{"id": "1"}])


def test_a_statement_with_no_condition_of_its_own_still_stays_within_its_tenant(ledger):
    for tenant_id, person in (("a", "ana"), ("b", "bia")):
        with ledger.write(tenant_id) as tx:
            tokens.create(tx, person)
    with ledger.write("a") as tx:
        assert [row.person for row in tx.run(scope.select(tables.tokens), scope_tenant="b")] == ["ana"]
        assert tx.run(scope.update(tables.tokens).values(person="eva")).rowcount == 1
        assert tx.run(scope.delete(tables.tokens)).rowcount == 1
    with ledger.read("b") as tx:
        assert [token.person for token in tokens.all_of(tx)] == ["bia"]
