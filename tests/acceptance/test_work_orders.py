"""The example in examples/work-orders, through `sayso ask`."""

from pathlib import Path

import pytest

from tests.support.deployment import clean_environment, run_sayso
from tests.support.shared_data import data_file

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "work-orders"


@pytest.fixture
def ask(tmp_path):
    def run(question, table):
        env = clean_environment(WORK_ORDERS_CSV=str(table), SAYSO_DATA_DIR=str(tmp_path / "data"))
        done = run_sayso("ask", question, env=env, cwd=EXAMPLE)
        return done.returncode, done.stdout.strip()

    return run


def test_it_answers_on_the_real_work_orders(ask):
    table = data_file("work-orders.csv")
    # Counted in the raw text, not with a CSV reader. Chiller 1 must not take in Chillers 10 to 14.
    lines = [line for line in table.read_text().splitlines() if ",Chiller 1," in line]
    routine = sum(",Routine Maintenance," in line for line in lines)
    assert len(lines) == 435

    status, answer = ask("What work was done on chiller 1?", table)
    assert status == 0
    assert answer.startswith(f"Work orders on Chiller 1: 435. Most often: Routine Maintenance ({routine}), ")
    assert ask("What was WO230715?", table) == (
        0,
        "WO230715: Oil Analysis on Chiller 7, finished 3/23/15 19:30.",
    )


def test_it_reads_a_spreadsheets_export_and_says_why_it_cannot_read_another(ask, tmp_path):
    table = tmp_path / "export.csv"
    header = "WO_ID;equipment_name;primary_code_description;actual_finish"
    text = f"{header}\r\n;;;\r\nWO7;Bomba 2; Vedação;4/6/16\r\n"
    table.write_bytes(text.encode("utf-8-sig"))
    assert ask("What was wo7?", table) == (0, "WO7: Vedação on Bomba 2, finished 4/6/16.")

    table.write_bytes(text.encode("cp1252"))
    status, answer = ask("What was WO7?", table)
    assert status == 1
    assert "Cannot read WORK_ORDERS_CSV as a CSV file in UTF-8" in answer
