"""A prepared statement may be sent late, and has to behave like any other all the same."""

import subprocess
import sys
from contextlib import ExitStack

import psycopg
import pytest
import sqlalchemy as sa

from sayso.db import scope
from sayso.db.engine import POOL_SIZE, DatabaseUnavailable
from sayso.db.tables import paces

ADD = scope.prepared(scope.insert(paces))
ALL = scope.prepared(scope.select(paces, paces.c.name).order_by(paces.c.free_at))


def names(ledger, tenant_id="a"):
    with ledger.read(tenant_id) as tx:
        return [row.name for row in tx.run(ALL)]


def test_it_stays_within_its_tenant(ledger):
    with pytest.raises(TypeError, match="within a tenant"):
        scope.prepared(sa.select(paces))
    with pytest.raises(TypeError, match="within a tenant"):
        scope.prepared(scope.select(paces), postgresql=sa.select(paces))
    with ledger.write("a") as tx:
        tx.run(ADD, name="one", free_at=1, scope_tenant="b")
    assert (names(ledger, "a"), names(ledger, "b")) == (["one"], [])


def test_it_keeps_its_place_among_other_statements(ledger):
    with ledger.write("a") as tx:
        tx.run(ADD, name="one", free_at=1)
        before = tx.run(ALL)
        assert tx.run(scope.update(paces).values(name="renamed")).rowcount == 1
        tx.run(ADD, name="two", free_at=2)
        after = tx.run(ALL)
    assert [list(before), list(after)] == [[("one",)], [("renamed",), ("two",)]]


def test_one_that_fails_with_the_commit_undoes_the_transaction_and_leaves_the_connection_usable(ledger):
    def add_twice():
        with ledger.write("a") as tx:
            tx.run(ADD, name="other", free_at=1)
            tx.run(ADD, name="a secret", free_at=2)
            tx.run(ADD, name="a secret", free_at=3)
            tx.run(ALL)

    for _ in range(POOL_SIZE + 1):
        with pytest.raises(sa.exc.IntegrityError) as refusal:
            add_twice()
        assert "a secret" not in str(refusal.value)
        assert names(ledger) == []


@pytest.mark.parametrize("sent", [False, True])
def test_an_exception_undoes_it(ledger, sent):
    def fail():
        with ledger.write("a") as tx:
            added = tx.run(ADD, name="one", free_at=1)
            raise LookupError(sent and added.rowcount)

    with pytest.raises(LookupError):
        fail()
    with ledger.write("a") as tx:
        tx.run(ADD, name="two", free_at=2)
    assert names(ledger) == ["two"]


def test_a_savepoint_undoes_only_what_came_after_it(ledger):
    with ledger.write("a") as tx:
        tx.run(ADD, name="before", free_at=1)
        with tx.savepoint() as savepoint:
            tx.run(ADD, name="inside", free_at=2)
            savepoint.rollback()
        tx.run(ADD, name="after", free_at=3)
    assert names(ledger) == ["before", "after"]


def test_any_text_and_more_than_a_socket_holds_go_both_ways(ledger):
    texts = [f"{number} '); -- $1 %s ação \\ " + "x" * 1500 for number in range(2000)]
    with ledger.write("a") as tx:
        for number, text in enumerate(texts):
            tx.run(ADD, name=text, free_at=number)
            if number % 400 == 0:
                tx.run(ALL)
    assert names(ledger) == texts


@pytest.mark.parametrize("new_engine", ["postgresql"], indirect=True)
@pytest.mark.parametrize("midway", [False, True])
def test_lost_connections_are_reported_once_and_all_renewed(ledger, midway):
    def cut_every_connection():
        url = ledger.engine.url.set(drivername="postgresql").render_as_string()
        with psycopg.connect(url) as other:
            other.execute(
                "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND application_name = 'sayso'"
            )

    def add():
        with ledger.write("a") as tx:
            if midway:
                tx.run(ADD, name="sent", free_at=1).all()
            cut_every_connection()
            tx.run(ADD, name="waiting", free_at=2)

    with ExitStack() as held:
        for _ in range(POOL_SIZE):
            held.enter_context(ledger.engine.connect())
    with pytest.raises(DatabaseUnavailable):
        add()
    assert [names(ledger) for _ in range(POOL_SIZE)] == [[]] * POOL_SIZE


def test_a_value_that_cannot_be_sent_is_refused_at_its_own_statement(ledger):
    with ledger.write("a") as tx:
        tx.run(ADD, name="one", free_at=1)
        with pytest.raises(UnicodeEncodeError):
            tx.run(ADD, name="\ud800", free_at=2)
    assert names(ledger) == ["one"]


def test_a_read_refuses_a_change(ledger):
    with ledger.read("a") as tx, pytest.raises(TypeError, match=r"Ledger\.write"):
        tx.run(ADD, name="one", free_at=1)


def test_postgresqls_driver_is_not_loaded_until_it_is_used():
    check = (
        "import sys, sayso_orchestrator.api.app, sayso_orchestrator.worker_app;"
        "sys.exit('psycopg' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
