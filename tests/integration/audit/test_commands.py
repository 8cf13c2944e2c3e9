"""`sayso audit`, as an operator uses it."""

import json

import pytest

from sayso.db import Ledger, schema
from sayso.db.engine import open_engine
from sayso.settings import Settings
from tests.integration.audit.support import SECRET, Books, removal_of
from tests.support.launching import clean_environment, run_sayso


@pytest.fixture
def books(tmp_path):
    (tmp_path / "sayso.yaml").write_text(json.dumps({"version": 1, "tenants": {"mall": {}}}))
    engine = open_engine(Settings(database_url=None, data_dir=tmp_path / ".sayso"))
    schema.migrate(engine)
    books = Books(Ledger(engine), "mall")
    books.fill()
    yield books
    engine.dispose()


@pytest.fixture
def audit(books, tmp_path):
    def run(*arguments, status=0, key=SECRET):
        done = run_sayso("audit", *arguments, env=clean_environment(SAYSO_SECRET_KEY=key), cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_verify_says_where_even_in_a_tenant_that_has_left_the_configuration(books, audit):
    assert audit("verify").stdout == "mall: intact. Seals 1 to 4 cover 3 runs, 15 events and 1 action.\n"
    gone = Books(books.ledger, "gone")
    gone.fill()
    gone.tamper("UPDATE events SET at = 'noon' WHERE run_id = 'a' AND seq = 2", *removal_of("c"))
    gone.tamper("UPDATE events SET data = x'ff' WHERE run_id = 'b' AND seq = 4")
    assert audit("verify", status=1).stdout.splitlines()[1:4] == [
        "  seal 1, run a, event 2: The event has been edited.",
        "  seal 2, run b, event 4: The event has been edited.",
        "  seal 4, run c: The run has been removed.",
    ]
    (report,) = json.loads(audit("verify", "--tenant", "gone", "--json", status=1).stdout)["tenants"]
    assert [finding["fault"] for finding in report["findings"]] == ["edited", "edited", "removed"]
    audit("verify", "--tenant", "mall")


def test_an_export_seals_what_waits_has_no_content_and_ends_with_the_latest_seal(books, audit):
    books.add_event("a")
    whole = audit("export").stdout
    assert "Why is it open" not in whole
    kinds = [record["record"] for record in records(whole)]
    assert (kinds.count("event"), kinds.count("action"), kinds.count("seal")) == (16, 1, 5)
    assert records(audit("export", "--seal-only").stdout) == records(whole)[-1:]
    assert records(audit("export", "--after", "4").stdout) == records(whole)[-2:]
    assert "no seal 6" in audit("export", "--after", "6", status=2).stderr


def test_a_kept_seal_shows_that_a_whole_tenant_has_gone_however_it_was_saved(books, audit, tmp_path):
    (gone := Books(books.ledger, "gone")).act()
    kept = audit("export", "--seal-only").stdout
    gone.tamper("DELETE FROM seals WHERE TRUE", "DELETE FROM actions WHERE TRUE")
    audit("verify")
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / "kept").write_text(kept + "\n", encoding, newline="\r\n")
        assert "Seal 1 is missing" in audit("verify", "--seal", "kept", status=1).stdout


def test_an_export_is_verified_with_the_key_alone(books, audit, tmp_path):
    audit("export", "--output", "whole")
    audit("export", "--after", "2", "--output", "part")
    assert "File exists" in audit("export", "--output", "whole", status=2).stderr
    (tmp_path / "sayso.yaml").unlink()
    assert "intact. Seals 1 to 4" in audit("verify", "--export", "whole").stdout
    assert "intact. Seals 3 to 4" in audit("verify", "--export", "part", "--seal", "whole").stdout
    lines = (tmp_path / "whole").read_text().splitlines(keepends=True)
    for changed, status, said in (
        (
            [line.replace('"step":2', '"step":7') for line in lines],
            1,
            "run a, event 3: The event has been edited",
        ),
        ([lines[1], lines[0], *lines[2:]], 1, "run a, event 1: The event has been moved"),
        ([*lines[:5], *lines[4:]], 1, "run a, event 6: The event has been added"),
        (lines[:6], 1, "Seals 2 to 4 are missing"),
        (lines[:-1], 2, "cut or added to"),
        ([lines[6], *lines], 2, "line 1 does not belong"),
        ([lines[0].replace("{", '{"type":"stop",', 1), *lines[1:]], 2, "line 1 is not one"),
    ):
        (tmp_path / "changed").write_text("".join(changed))
        done = audit("verify", "--export", "changed", "--seal", "whole", status=status)
        assert said in done.stdout + done.stderr


def test_another_key_seals_nothing_and_verifies_only_with_the_old_one(books, audit, tmp_path):
    books.act()
    assert records(audit("export", "--seal-only", key="new").stdout)[0]["number"] == 4
    assert "--old-key" in audit("verify", key="new", status=1).stdout
    (tmp_path / "old").write_text(f"{SECRET}\n")
    audit("verify", "--old-key", "old", key="new")


def test_a_file_that_holds_no_seal_is_refused_by_name(audit, tmp_path):
    for data in (b"", b"\xff\xfe\x00", b"[]", b'{"record":"seal"}', b'{"record":[]}', b"[" * 5000):
        (tmp_path / "kept").write_bytes(data)
        assert audit("verify", "--seal", "kept", status=2).stderr.startswith("kept")
    assert "cannot be read" in audit("verify", "--seal", "absent", status=2).stderr
    assert "no tenant" in audit("verify", "--tenant", "nowhere", status=2).stderr
