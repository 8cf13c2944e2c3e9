"""Registers, which have a row for each asset, and names whose letters an editor stored another way."""

import json
from unicodedata import normalize

import pytest

from sayso.config.model import Config
from sayso.errors import Forbidden
from sayso_memory.import_export.importing import Mode
from sayso_memory.models import WriteOutcome
from sayso_memory.service import write_as
from tests.integration.memory.test_import_export import dump, load, stored
from tests.integration.memory.test_import_reading import at, read, refusal, table

HEADER = ["Código", "Kind", "Rated power", "Serial"]
ROWS = [["EQ-19", "Pump", "7,5 kW", "0742"], ["EQ-20", "Fan", "", "0743"]]
CSV = table([HEADER, *ROWS])
FACTS = [(row[0], name, cell) for row in ROWS for name, cell in zip(HEADER[1:], row[1:], strict=True) if cell]
REGISTER = {"key": "Código", "source": "erp"}

SAVED = {
    "plain": CSV,
    "semicolons under a title": "Código dos ativos\nPrinted;3 May\n\n"
    + table([HEADER, *ROWS], delimiter=";"),
    "decomposed capitals": CSV.replace("Código", normalize("NFD", "CÓDIGO")),
    "the key last": table([row[1:] + row[:1] for row in (HEADER, *ROWS)]),
    "a wrapped heading": CSV.replace("Rated power", '"Rated\npower"'),
    "a row of totals": CSV + "Total,,7.5,\n",
    "a repeated header": table([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "JSON Lines": "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS),
}


@pytest.mark.parametrize("form", SAVED)
def test_each_filled_cell_is_a_fact(form):
    assert [(claim.subject, claim.attribute, claim.value) for claim in read(SAVED[form], **REGISTER)] == FACTS


def test_some_columns_apply_to_the_whole_row():
    content = "#,Voltage,Place,Notes,ACL,Observed at\n7,380 V,Roof,x,hr,2026-03-14\n"
    claims = read(content, key="#", source="erp", ignored=("notes",))
    assert [(claim.attribute, claim.readers, claim.observed_at) for claim in claims] == [
        (attribute, (("hr",),), at("2026-03-14T00:00Z")) for attribute in ("Voltage", "Place")
    ]
    assert refusal(content.replace("2026-03-14", "soon"), key="#", source="erp").count("Line 2") == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CSV.replace("Código", "Tag"), 'The columns found are "Tag", "Kind", "Rated power", "Serial".'),
        (CSV.replace("Serial", "rated_power"), 'Line 1: The column "rated_power" is given twice'),
        (CSV.replace("EQ-20", ""), 'Line 3: "Código" is empty'),
        (table([HEADER, ["", "", "kW", ""], *ROWS]), "If the row holds units, move them into the header"),
        (CSV.replace("0742", "1.234"), 'Line 2: Under "Serial": value "1.234" could have'),
    ],
)
def test_a_refusal_names_its_cause(content, cause):
    assert cause in refusal(content, **REGISTER)


@pytest.mark.parametrize("form", ["plain", "semicolons under a title", "JSON Lines"])
def test_without_a_key_the_refusal_lists_the_columns_and_suggests_one(form):
    message = refusal(SAVED[form], source="erp")
    assert 'The columns found are "Código", "Kind", "Rated power", "Serial".' in message
    assert '--key "Código"' in message


def test_a_dry_run_previews_and_a_second_import_changes_nothing(bank):
    notes = []
    assert load(bank, CSV, Mode.DRY_RUN, note=notes.append, **REGISTER).outcomes == {WriteOutcome.ADDED: 5}
    assert 'The attributes are "Kind", "Rated power", "Serial".' in notes[0]
    assert 'EQ-19 / Rated power: "7,5 kW"' in notes[1]
    assert stored(bank) == []
    load(bank, CSV, observed_at="2026-03-14", **REGISTER)
    assert [(fact["subject"], fact["attribute"], fact["value"]) for fact in stored(bank)] == FACTS
    assert load(bank, CSV, observed_at="2026-03-14", **REGISTER).outcomes == {WriteOutcome.UNCHANGED: 5}


@pytest.mark.parametrize(("configured", "written"), [("NFC", "NFD"), ("NFD", "NFC"), ("NFD", "NFD")])
def test_a_role_and_a_source_match_however_their_letters_are_stored(bank, configured, written):
    role, source = normalize(configured, "direção"), normalize(configured, "inspeção")
    tenant = {"people": {"ana": {"roles": [role]}}, "memory": {"sources": {source: "reported"}}}
    bank.config, notes = Config.model_validate({"version": 1, "tenants": {bank.tenant_id: tenant}}), []
    content = f"subject,attribute,value,source,acl\neq-19,voltage,380 V,{source},{role}\neq-19,place,Roof,,\n"
    options = {"source": normalize(written, source), "acl": (normalize(written, role),)}
    load(bank, normalize(written, content), note=notes.append, **options)
    assert (notes, {fact["system"] for fact in stored(bank)}) == ([], {source})
    assert (sorted(bank.values("EQ-19", role)), bank.values("EQ-19")) == (["380 V", "Roof"], [])
    assert load(bank, dump(bank, roles=[role])).outcomes == {WriteOutcome.UNCHANGED: 2}
    with bank.ledger.write(bank.tenant_id) as tx, pytest.raises(Forbidden):
        write_as(tx, bank.config, bank.reader(), bank.claim("1 V", options["source"], subject="eq-19"))
