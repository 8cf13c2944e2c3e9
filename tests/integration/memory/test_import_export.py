"""Import and export against both databases, and through the real command."""

import csv
import io
import json
import re
import tempfile
import unicodedata
from datetime import timedelta
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayso.config.model import Config
from sayso.db import scope
from sayso.errors import BadInput
from sayso.files.text import BadFile, open_text
from sayso.settings import Settings
from sayso_memory import store
from sayso_memory.import_export import importing
from sayso_memory.import_export.exporting import export_facts
from sayso_memory.import_export.importing import Mode, Watcher, import_facts
from sayso_memory.import_export.rows import neutralised, restored
from sayso_memory.import_export.values import Format, Options
from sayso_memory.models import Kind, Origin, WriteOutcome
from tests.integration.memory.conftest import DAY, SOURCES, Bank

HEADER = "subject,attribute,value,source,observed_at\n"
ROLES = ("a", "b", "c.d")
KEPT = "subject attribute value kind system record observed_at valid_until retain_until readers purpose"
KEPT += " untrusted origin"


def load(
    bank, content, mode=Mode.AT_ONCE, progress=lambda *_: None, folder=None, note=lambda _: None, **options
):
    runtime = SimpleNamespace(
        config=bank.config, ledger=bank.ledger, settings=folder and Settings(data_dir=folder)
    )
    watcher = Watcher(progress, note)
    with tempfile.TemporaryFile() as file:
        file.write(content.encode())
        file.seek(0)
        with open_text(file) as text:
            return import_facts(runtime, bank.tenant_id, "ana", text, Options(**options), mode, watcher)


def dump(bank, form=Format.CSV, roles=ROLES):
    with bank.ledger.read(bank.tenant_id) as tx:
        export_facts(tx, bank.reader(*roles), form, out := io.StringIO(newline=""))
    return out.getvalue()


def stored(bank):
    sql = f"SELECT {store.COLUMNS} FROM facts WHERE tenant = :scope_tenant ORDER BY position"
    with bank.ledger.read(bank.tenant_id) as tx:
        return [{name: row[name] for name in KEPT.split()} for row in tx.run(scope.by_hand(sql)).mappings()]


def many(count):
    return HEADER + "".join(f"eq-{number},voltage,380 V,erp,2026-01-01\n" for number in range(count))


TRICKY = st.text("=+-@＝＋－＠'\";,|& \t\r\n\u00a0\u2028\ufeff1.aç{", min_size=1, max_size=8)
TEXT = (
    TRICKY
    | st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12)
    | st.sampled_from(["0742", "1.10", "1.234", "-1,234", "-18", "1e5", "true", "null", "sep=;", "```"])
).filter(str.strip)
FIELDS = st.fixed_dictionaries(
    {
        "subject": TEXT,
        "value": TEXT,
        "system": st.sampled_from(["erp", "notes"]),
        "record": st.none() | TRICKY | TEXT,
        "purpose": st.none() | TEXT,
        "observed_at": st.integers(-(10**12), 10**12),
        "valid_until": st.integers(10**13, 10**14),
        "retain_until": st.none() | st.integers(10**13, 10**14),
        "readers": st.lists(st.lists(st.sampled_from(ROLES), min_size=1, max_size=3), max_size=2),
        "untrusted": st.booleans(),
        "origin": st.sampled_from(Origin),
        "kind": st.sampled_from(Kind),
    }
).filter(lambda fields: fields["kind"] is not Kind.PROCEDURAL or fields["origin"] is Origin.PERSON)


@settings(max_examples=25, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
@given(st.lists(FIELDS, min_size=1, max_size=6))
def test_an_export_comes_back_whole_and_then_changes_nothing(shared_ledger, facts):
    first = Bank(shared_ledger)
    first.put_all(first.claim(attribute=f"={number}", **fields) for number, fields in enumerate(facts))
    for form in Format:
        second, exported = Bank(shared_ledger), dump(first, form)
        load(second, exported)
        assert load(second, exported).outcomes == {WriteOutcome.UNCHANGED: len(facts)}
        assert stored(second) == stored(first)


@settings(max_examples=500, derandomize=True, database=None, deadline=None)
@given(TRICKY)
def test_no_cell_can_start_a_formula_even_if_split_at_semicolons(cell):
    safe = neutralised(cell)
    assert restored(safe) == cell
    if not re.fullmatch(r"-\d+([.,]\d+)*", cell):
        assert not safe.startswith(("\t", "\r"))
        for piece in re.split("[;\t\r\n]", unicodedata.normalize("NFKC", safe)):
            assert not piece.lstrip(' "\ufeff\u2028').startswith(tuple("=+-@"))


def test_an_export_guards_every_cell_and_holds_only_what_the_person_may_read(bank):
    bank.put("-18.5", subject="=cmd()", attribute="@a", record="+1", purpose="＝2")
    bank.put("hidden", attribute="price", readers=(("buyers",),))
    bank.put("expired", attribute="model", valid_until=bank.now - DAY)
    Bank(bank.ledger).put("another tenant's")
    (row,) = csv.DictReader(io.StringIO(dump(bank)))
    cells = [row[name] for name in ("subject", "attribute", "value", "record", "purpose")]
    assert cells == ["'=cmd()", "'@a", "-18.5", "'+1", "'＝2"]
    assert "hidden" in dump(bank, roles=["buyers"])


def test_other_spellings_of_a_number_are_the_same_fact_and_negative_ones_stay_numbers(bank):
    spellings = ["-12345,5", "-12345.5", "\u221212345.5", "-12.345,5", "-12,345.50", "-12\u00a0345,5"]
    content = HEADER + "".join(f'eq,hours,"{number}",erp,2026-01-01\n' for number in spellings)
    tally = load(bank, content, valid_for=timedelta(days=36_000))
    assert tally.outcomes == {WriteOutcome.ADDED: 1, WriteOutcome.UNCHANGED: 5}
    assert 'eq,hours,"-12345,5",erp' in dump(bank)


def test_a_dry_run_counts_what_the_import_then_does_across_parts(bank, monkeypatch):
    monkeypatch.setattr(importing, "PART_FACTS", 2)
    load(bank, many(2), valid_for=timedelta(days=36_000))
    before = stored(bank)
    content = many(5) + "eq-0,voltage,220 V,erp,2026-02-01\nEQ-2,Voltage,110 V,survey,2026-01-01\n"
    content += "eq-3,voltage,380v,erp,2026-01-01\n"
    forecast = load(bank, content, Mode.DRY_RUN, valid_for=timedelta(days=36_000))
    assert stored(bank) == before
    assert bank.conflicts() == []
    assert forecast.outcomes == {WriteOutcome.ADDED: 4, WriteOutcome.REPLACED: 1, WriteOutcome.UNCHANGED: 3}
    assert forecast.conflicts_opened == 1
    assert load(bank, content, valid_for=timedelta(days=36_000)) == forecast


@pytest.mark.parametrize("mode", [Mode.AT_ONCE, Mode.IN_PARTS])
def test_a_bad_last_row_stops_the_import_before_any_write(bank, mode, monkeypatch):
    monkeypatch.setattr(importing, "PART_FACTS", 2)
    with pytest.raises(BadFile, match="Line 12"):
        load(bank, many(10) + "eq,voltage,,erp,2026-01-01\n", mode)
    assert stored(bank) == []


def test_an_interrupted_import_leaves_nothing_or_in_parts_can_be_finished(bank, monkeypatch):
    monkeypatch.setattr(importing, "PART_FACTS", 2000)

    def interrupt(stage, done, _total):
        if stage == "Writing" and done >= 2500:
            raise KeyboardInterrupt

    for mode, left in ((Mode.AT_ONCE, 0), (Mode.IN_PARTS, 2000)):
        with pytest.raises(KeyboardInterrupt):
            load(bank, many(2600), mode, interrupt)
        assert len(stored(bank)) == left
    assert load(bank, many(2600), Mode.IN_PARTS).outcomes == {
        WriteOutcome.UNCHANGED: 2000,
        WriteOutcome.ADDED: 600,
    }


@pytest.mark.parametrize("shared_ledger", ["sqlite"], indirect=True)
def test_a_long_import_does_not_take_sqlite_from_a_running_service(bank, monkeypatch, tmp_path):
    monkeypatch.setattr(importing, "MOST_AT_ONCE_BESIDE_A_SERVICE", 3)
    with FileLock(tmp_path / "workers.lock"):
        with pytest.raises(BadInput, match="--in-parts"):
            load(bank, many(4), folder=tmp_path)
        assert stored(bank) == []
        load(bank, many(4), Mode.IN_PARTS, folder=tmp_path)
    load(bank, many(5), folder=tmp_path)
    assert len(stored(bank)) == 5


def test_the_commands_beside_a_running_service(site, tmp_path):
    site.change(memory={"sources": {"erp": "authoritative"}})

    def facts(*arguments, stdin=""):
        return site.deployment.sayso("facts", *arguments, "--tenant", site.name, stdin=stdin)

    content = "Subject;Attribute;Value\neq-19;place;Praça 2\n"
    filled = [
        "--source",
        "erp",
        "--observed-at",
        "2026-03-14",
        "--valid-for",
        "36500d",
        "--acl",
        "maintenance",
    ]
    refused = facts("import", "-", *filled, stdin=content + "eq-19;power;1.234\n")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "Line 3" in refused.stderr
    assert facts("import", str(tmp_path / "none.csv")).returncode == 2
    assert json.loads(facts("import", "-", *filled, "--json", stdin=content).stdout)["added"] == 1
    assert facts("export", "--person", "supervisor", "--output", str(tmp_path / "out.csv")).returncode == 0
    assert (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()[1] == (
        "eq-19,place,Praça 2,erp,,2026-03-14T00:00:00Z,2126-02-18T00:00:00Z,,semantic,maintenance,,false,"
        "person,authoritative,"
    )


def test_a_role_that_nobody_has_is_pointed_out_once(bank):
    tenant = {"people": {"ana": {"roles": ["hr"]}}, "memory": {"sources": SOURCES}}
    bank.config, notes = Config.model_validate({"version": 1, "tenants": {bank.tenant_id: tenant}}), []
    load(
        bank,
        "subject,attribute,value,acl\na,b,c,hr\nd,e,f,HR\ng,h,i,hr HR\n",
        note=notes.append,
        source="erp",
    )
    assert notes == ['Nobody has the role "HR", first named on line 3. Check its spelling.']
