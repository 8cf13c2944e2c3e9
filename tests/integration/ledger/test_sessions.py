"""What a transaction needs of PostgreSQL holds directly, and where PgBouncer shares out the sessions."""

from contextlib import ExitStack
from functools import partial

import psycopg
import pytest
import sqlalchemy as sa

from sayso.db import Ledger, schema, watched_connection
from sayso.db.batch import Batch
from sayso.db.engine import open_engine, run_on_driver
from sayso.errors import SetupError
from sayso.settings import Settings
from tests.support.servers import PgBouncer, missing_binaries

PREPARED = "SELECT COUNT(*) FROM pg_prepared_statements"


@pytest.fixture(params=["direct", "pooled"])
def route(request):
    return request.param


@pytest.fixture
def name(postgres):
    return postgres.new_database().rpartition("/")[2]


@pytest.fixture
def url(postgres, route, name):
    with ExitStack() as running:
        if route == "pooled" and (reason := missing_binaries(pooled=True)):
            pytest.skip(reason)
        server = running.enter_context(PgBouncer(postgres.port)) if route == "pooled" else postgres
        yield f"postgresql://sayso@127.0.0.1:{server.port}/{name}"


@pytest.fixture
def ledger(url):
    engine = open_engine(Settings(database_url=url, lease="7s"))
    yield Ledger(engine)
    engine.dispose()


def test_statements_are_prepared_unless_the_session_is_shared(ledger, route):
    assert run_on_driver(ledger.engine, PREPARED, ()) == [({"direct": 1, "pooled": 0}[route],)]


@pytest.mark.parametrize("route", ["direct"])
def test_the_workers_regular_look_at_the_schema_keeps_the_prepared_statements(ledger):
    run_on_driver(ledger.engine, "SELECT 1", ())
    with pytest.raises(SetupError):
        schema.require_current(ledger.engine)
    assert run_on_driver(ledger.engine, f"{PREPARED} WHERE statement = 'SELECT 1'", ()) == [(1,)]


@pytest.mark.parametrize("route", ["direct"])
def test_a_connection_that_was_closed_while_it_was_idle_fails_no_statement(
    postgres, ledger, url, monkeypatch
):
    monkeypatch.setattr(watched_connection, "IDLE_SECONDS", 0)
    session = partial(run_on_driver, ledger.engine, "SELECT pg_backend_pid()", ())
    first = session()
    assert session() == first
    postgres.disconnect(url)
    assert session() != first
    postgres.disconnect(url)
    with ledger.write("site") as tx:
        assert tx.run_compiled("SELECT 1", ()) == [(1,)]


def test_a_transaction_has_its_settings_in_a_session_that_it_has_not_seen(ledger, url):
    assert run_on_driver(ledger.engine, "SELECT 1", ()) == [(1,)]
    with psycopg.connect(url) as other:
        # Behind the pooler this takes the only session so far, and keeps it. Nothing was left in it.
        assert other.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("0",)
        assert run_on_driver(ledger.engine, "SELECT 1", ()) == [(1,)]
        with ledger.write("site") as tx:
            assert tx.run_compiled("SHOW idle_in_transaction_session_timeout", ()) == [("7s",)]
            assert tx.run_compiled("SHOW application_name", ()) == [("sayso",)]
        with ledger.read("site") as tx, tx.reading_indexes():
            assert tx.run_compiled("SHOW idle_in_transaction_session_timeout", ()) == [("7s",)]


@pytest.mark.parametrize(("set_to", "used"), [("off", "on"), ("local", "on"), ("remote_apply",) * 2])
def test_a_commit_waits_for_the_disk_and_the_standby_whatever_the_database_is_set_to(
    postgres, name, ledger, url, set_to, used
):
    postgres.execute(f"ALTER DATABASE {name} SET synchronous_commit = {set_to}")
    with psycopg.connect(url, autocommit=True) as other:
        # A deferred trigger runs as its transaction commits.
        other.execute(
            """CREATE TABLE notes (body text); CREATE TABLE seen (setting text);
            CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
            CREATE CONSTRAINT TRIGGER see AFTER INSERT ON notes INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION see()"""
        )
        notes = sa.table("notes", sa.column("body", sa.Text))
        batch = Batch(lambda _: notes.insert().values(body="a").returning(notes.c.body), lambda *_: {})
        assert ledger.write_batch("site", batch, {"body": "a"})
        with ledger.write("site") as tx:
            tx.run_compiled("INSERT INTO notes VALUES ('b')", ())
        assert other.execute("SELECT setting FROM seen").fetchall() == [(used,)] * 2
        assert other.execute("SHOW synchronous_commit").fetchone() == (set_to,)
