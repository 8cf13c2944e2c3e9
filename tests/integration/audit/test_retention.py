"""Retention takes only content that nothing can still need."""

from types import SimpleNamespace

from sayso.audit.retention import BATCH, apply_retention
from sayso.config.model import Config
from sayso.db import contents
from tests.integration.audit.support import Books


def still_kept(books, *names, **tenant_id):
    config = Config.model_validate({"version": 1, "tenants": {books.tenant_id: tenant_id}})
    apply_retention(SimpleNamespace(config=config, ledger=books.ledger))
    with books.ledger.read(books.tenant_id) as tx:
        return [name for name in names if contents.of_run(tx, name)]


def age(books):
    books.tamper("UPDATE runs SET finished_at = 1 WHERE finished_at IS NOT NULL")


def test_only_old_finished_runs_of_a_tenant_that_asks_for_it_lose_their_content(books):
    other = Books(books.ledger)
    for each in (books, other):
        each.run("old")
        each.run("unfinished", finished=False)
        age(each)
    books.run("young")
    kept = books.seal()
    assert still_kept(books, "old", "unfinished", "young", retention="1d") == ["unfinished", "young"]
    assert still_kept(other, "old") == ["old"]
    assert books.seal().number == kept.number + 1
    assert books.faults(kept) == []
    books.tamper(
        "INSERT INTO contents SELECT tenant, 'old', name, salt, body, 1 FROM contents WHERE run_id = 'young'"
    )
    assert books.faults() == [("added", None, "old", 6)]


def test_a_backlog_of_old_runs_asks_for_the_next_round_at_once(books):
    for number in range(BATCH + 1):
        books.run(f"old-{number}")
    age(books)
    config = Config.model_validate({"version": 1, "tenants": {books.tenant_id: {"retention": "1d"}}})
    runtime = SimpleNamespace(config=config, ledger=books.ledger)
    assert [apply_retention(runtime), apply_retention(runtime)] == [True, False]
    assert still_kept(books, *(f"old-{number}" for number in range(BATCH + 1))) == []


def test_a_run_keeps_its_content_while_a_write_is_unsettled(books):
    books.run("stopped", waiting_calls=1)
    age(books)
    assert still_kept(books, "stopped", retention="1d") == ["stopped"]
    books.tamper("UPDATE runs SET waiting_calls = 0 WHERE TRUE")
    assert still_kept(books, "stopped", retention="1d") == []


def test_a_run_keeps_its_content_while_a_linked_run_is_at_work(books):
    books.run("first")
    books.run("sibling", root_id="first")
    books.run("successor", root_id="first", finished=False)
    books.run("parent", finished=False)
    books.run("child", root_id="parent")
    age(books)
    names = ["first", "sibling", "child"]
    assert still_kept(books, *names, retention="1d") == names
    books.finish("successor")
    assert still_kept(books, *names, retention="1d") == ["child"]
