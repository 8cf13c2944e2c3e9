"""Archiving loses nothing, whatever happens beside it, and the trail verifies across it."""

import json
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest

from sayso.audit import trail, verifying
from sayso.audit.archives import ArchiveFolder, UnreadableArchive
from sayso.config.model import Config
from sayso.db import contents, files, jobs, outbox, runs
from sayso.errors import BadInput, SetupError
from sayso.models import Task
from sayso.slack.notices import body_of
from sayso_orchestrator import archiving
from sayso_orchestrator.metrics import rollups
from tests.integration.audit.support import KEYS, Books
from tests.integration.audit.test_retention import age, still_kept

DAY = 86_400_000
ANSWER = "No part."


class Shelf:
    """A tenant's archive folder, and the archiver's commands."""

    def __init__(self, books, root):
        self.books, self.root = books, root
        with books.ledger.write(books.tenant_id) as tx:
            if not rollups.mark(tx):
                rollups.add(tx, 0, tx.now(), {}, Counter())

    def folder(self, kind=ArchiveFolder):
        return closing(kind(self.root, self.books.tenant_id))

    def archive(self, kind=ArchiveFolder):
        books = self.books
        config = Config.model_validate({"version": 1, "tenants": {books.tenant_id: {}}})
        with self.folder(kind) as folder:
            return archiving.archive_runs(books.ledger, config, books.tenant_id, folder, DAY)

    def read(self, name):
        with self.folder() as folder:
            return archiving.read_back(self.books.ledger, self.books.tenant_id, folder, name)

    def export(self):
        with self.folder() as folder:
            every = map(folder.completed, trail.in_order(self.books.ledger, self.books.tenant_id))
            return [line for sealed in every for line in trail.export_lines(sealed)]

    def faults(self, *kept):
        report = verifying.verify(self.books.ledger, self.books.tenant_id, [KEYS], kept, self.root)
        return [(each.fault, each.run) for each in report.findings]

    def files(self):
        return sorted(self.root.glob("*/*"))

    def live(self, *names):
        with self.books.ledger.read(self.books.tenant_id) as tx:
            return [name for name in names if runs.events_of(tx, name)]


@pytest.fixture
def shelf(books, tmp_path):
    books.fill()
    age(books)
    return Shelf(books, tmp_path / "archives")


def rewrite(path, change):
    with ZipFile(path) as file:
        members = {name: change(name, file.read(name)) for name in file.namelist()}
    with ZipFile(path, "w") as file:
        for name, data in members.items():
            file.writestr(name, data)


def test_old_runs_move_in_batches_and_read_back_with_the_same_trail(books, shelf, monkeypatch):
    monkeypatch.setattr(archiving, "BATCH_BYTES", 1000)
    with books.ledger.write(books.tenant_id) as tx:
        files.insert(tx, "ana", {"file": "f"}, b"\xff" * 1000, "{}", until=0)
        files.give_to_run(tx, runs.get(tx, "b"), "f")
    books.run("young")
    other = Books(books.ledger)
    other.fill()
    age(other)
    kept, before = books.seal(), shelf.export()

    report = shelf.archive()

    assert (report.runs, report.files, report.left) == (3, 2, 0)
    assert shelf.live("a", "b", "c", "young") == ["young"]
    assert other.faults() == []
    assert (shelf.faults(kept), shelf.export()) == ([], before)
    copy = shelf.read("b")
    assert (copy["content"]["answer"], len(copy["events"])) == (ANSWER, 5)
    assert copy["files"][0]["data"].startswith("////")
    assert shelf.archive().runs == 0
    with pytest.raises(BadInput, match="not been archived"):
        shelf.read("young")


def test_retention_reaches_an_archive_without_changing_its_file(books, shelf):
    shelf.archive()
    (path,) = shelf.files()
    written = path.read_bytes()
    with ZipFile(path) as file:
        assert not any(ANSWER.encode() in file.read(name) for name in file.namelist())
    assert still_kept(books, "a", "b", "c", retention="1d") == []
    copy = shelf.read("a")
    assert (copy["content"], copy["events"][-1]["type"]) == ({}, "content_erased")
    assert (shelf.faults(books.seal()), path.read_bytes()) == ([], written)


def test_a_run_that_was_erased_first_is_archived_with_no_content(books, shelf):
    still_kept(books, retention="1d")
    books.seal()
    assert shelf.archive().runs == 3
    assert (shelf.read("a")["content"], shelf.faults()) == ({}, [])


def test_a_run_that_is_still_needed_stays(books, shelf):
    books.run("unsettled", waiting_calls=1)
    books.run("successor", root_id="a", finished=False)
    with books.ledger.write(books.tenant_id) as tx:
        jobs.schedule(tx, Task.COLLECT, "b")
        outbox.put(tx, "answer", outbox.Address("C01"), body_of(ANSWER), run_id="c")
    books.seal()
    books.run("unsealed")
    age(books)
    report = shelf.archive()
    assert (report.runs, report.left, shelf.files()) == (0, 5, [])


def test_nothing_moves_to_a_folder_that_lacks_the_earlier_files(books, shelf, tmp_path):
    shelf.archive()
    books.run("later")
    books.seal()
    age(books)
    elsewhere = Shelf(books, tmp_path)
    with pytest.raises(SetupError, match="Runs were archived before"):
        elsewhere.archive()
    assert shelf.live("later") == ["later"]
    (tmp_path / books.tenant_id).mkdir()
    assert elsewhere.archive().runs == 1


def test_a_run_stays_until_the_metrics_have_counted_it(books, shelf):
    books.tamper("DELETE FROM rollups WHERE TRUE")
    report = shelf.archive()
    assert (report.runs, report.awaits_metrics) == (0, True)


def test_a_run_that_is_not_what_was_sealed_stays_as_evidence(books, shelf):
    books.tamper(
        "UPDATE events SET at = 7 WHERE run_id = 'a' AND seq = 2",
        "INSERT INTO events SELECT tenant, run_id, 9, type, at, data, hash FROM events "
        "WHERE run_id = 'b' AND seq = 2",
    )
    assert sorted(shelf.archive().damaged) == ["a", "b"]
    assert shelf.faults() == [("edited", "a"), ("added", "b")]


@pytest.mark.parametrize("change", [lambda data: data[:-1], lambda data: data.replace(b"ana", b"bia")])
def test_nothing_is_removed_if_the_copy_does_not_read_back(shelf, change):
    class Faulty(ArchiveFolder):
        def _write(self, path, copies):
            super()._write(path, copies)
            rewrite(path, lambda name, data: change(data) if name.startswith("c/") else data)

    with pytest.raises(UnreadableArchive):
        shelf.archive(Faulty)
    assert (shelf.live("a", "b", "c"), shelf.files(), shelf.faults()) == (["a", "b", "c"], [], [])


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_crash_on_either_side_of_the_commit_loses_nothing(books, shelf, moment, monkeypatch):
    def crash(now):
        if now == moment:
            raise KeyboardInterrupt

    monkeypatch.setattr(books.ledger, "commit_hook", crash)
    with pytest.raises(KeyboardInterrupt):
        shelf.archive()
    monkeypatch.undo()
    assert shelf.faults() == []
    assert shelf.archive().runs == (3 if moment == "before" else 0)
    assert ([shelf.read(name)["content"]["answer"] for name in "abc"], shelf.faults()) == ([ANSWER] * 3, [])


def test_a_run_that_is_erased_while_it_is_copied_does_not_get_its_content_back(books, shelf):
    class Overtaken(ArchiveFolder):
        def write(self, copies):
            still_kept(books, retention="1d")
            books.seal()
            return super().write(copies)

    assert (shelf.archive(Overtaken).runs, shelf.files()) == (0, [])
    with books.ledger.read(books.tenant_id) as tx:
        assert contents.of_run(tx, "a") == {}
    assert shelf.faults() == []


def test_two_archivers_at_once_move_each_run_once(shelf):
    both_have_copies = threading.Barrier(2, timeout=60)

    class InStep(ArchiveFolder):
        def write(self, copies):
            name = super().write(copies)
            both_have_copies.wait()
            return name

    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(shelf.archive, [InStep] * 2))
    assert sum(report.runs for report in reports) == 3
    assert ([shelf.read(name)["content"]["answer"] for name in "abc"], shelf.faults()) == ([ANSWER] * 3, [])


@pytest.mark.parametrize(
    ("member", "change", "fault"),
    [
        ("b/trail.jsonl", lambda data: data.replace(b'"step":2', b'"step":7'), "edited"),
        ("b/trail.jsonl", lambda data: data.split(b"\n", 1)[1], "removed"),
        ("b/trail.jsonl", lambda data: b"\xff", "unreadable"),
        ("b/content", lambda data: data[:-1], "unreadable"),
    ],
)
def test_a_change_to_an_archive_is_found(shelf, member, change, fault):
    shelf.archive()
    rewrite(*shelf.files(), lambda name, data: change(data) if name == member else data)
    assert shelf.faults() == [(fault, "b")]
    with pytest.raises(UnreadableArchive):
        shelf.read("b")


def test_a_change_to_what_the_ledger_keeps_of_an_archived_run_is_found(books, shelf):
    shelf.archive()
    books.tamper(
        "DELETE FROM contents WHERE run_id = 'a'",
        "UPDATE runs SET archive = '../elsewhere' WHERE id = 'b'",
        "UPDATE runs SET person = 'bia' WHERE id = 'c'",
    )
    assert sorted(shelf.faults()) == [("edited", "a"), ("edited", "c"), ("unreadable", "b")]


def test_a_file_that_is_cut_missing_or_of_a_later_format_is_never_passed_over(shelf):
    shelf.archive()
    (path,) = shelf.files()
    later = lambda name, data: data.replace(b'"version":1', b'"version":2')  # noqa: E731
    for harm, words in [
        (lambda: rewrite(path, later), "Upgrade Sayso"),
        (lambda: path.write_bytes(path.read_bytes()[:100]), "is damaged"),
        (path.unlink, "No such file"),
    ]:
        harm()
        assert shelf.faults() == [("unreadable", name) for name in "abc"]
        with pytest.raises(UnreadableArchive, match=words):
            shelf.export()


def test_a_file_of_format_1_still_opens(tmp_path):
    stored = Path(__file__).with_name("archive_format_1")
    shutil.copytree(stored, tmp_path / "mall")
    (path,) = stored.glob("*.zip")
    with closing(ArchiveFolder(tmp_path, "mall")) as folder:
        copy = folder.read(path.name, "a", json.loads((stored / "key.json").read_text()))
    assert json.dumps(ANSWER) in [row["body"] for row in copy.content["contents"]]
    checker = verifying.Checker("mall", [KEYS], ())
    checker.check(*copy.trail)
    assert (checker.conclude().findings, len(copy.events)) == ([], 5)
