"""Files as people save them give the same facts, or a message that names the cause."""

import csv
import io
import json
import tempfile
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from sayso.config.model import Config
from sayso.files.text import BadFile, open_text
from sayso_memory.import_export.importing import ClaimReader, Destination, Spool
from sayso_memory.import_export.values import DateOrder, DecimalMark, Options
from sayso_memory.models import Rules

HEADER = ["subject", "attribute", "value", "source", "observed_at"]
ROWS = [
    ["eq-19", "voltage", "380 V", "erp", "2026-03-14"],
    ["eq-19", "place", 'Praça, piso 2; "norte"', "erp", "2026-02-01"],
    ["eq-20", "order", "0742", "erp", "2026-02-01"],
    ["eq-20", "firmware", "1.10", "erp", "2026-02-01"],
    ["eq-20", "serial", "12345678901234567890", "erp", "2026-02-01"],
    ["eq-21", "power", "-7,5", "erp", "2026-02-01"],
]


def at(iso):
    return round(datetime.fromisoformat(iso).timestamp() * 1000)


def table(rows=(HEADER, *ROWS), **dialect):
    csv.writer(out := io.StringIO(), **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def read(content, encoding=None, language="en", **options):
    tenant = {"language": language, "memory": {"sources": {"erp": "authoritative"}}}
    rules = Rules.of(Config.model_validate({"version": 1, "tenants": {"a": tenant}}), "a")
    with tempfile.TemporaryFile() as file:
        file.write(content if isinstance(content, bytes) else content.encode())
        file.seek(0)
        with open_text(file, encoding) as text:
            to = Destination(rules, (), "ana", at("2027-01-01T00:00Z"), 64)
            return list(ClaimReader(text, Options(**options), to).claims())


def refusal(content, **options):
    with pytest.raises(BadFile) as raised:
        read(content, **options)
    return str(raised.value)


def one(value="1", observed_at="2026-03-14"):
    return table([HEADER, ["eq", "a", value, "erp", observed_at]])


CSV = table()
JSONL = "".join(json.dumps(dict(zip(HEADER, row, strict=True)), ensure_ascii=False) + "\n" for row in ROWS)
SAVED = {
    "plain": CSV,
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "sep line": "sep=:\r\n" + table(delimiter=":"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "crlf": table(lineterminator="\r\n"),
    "cr": table(lineterminator="\r"),
    "bom": CSV.encode("utf-8-sig"),
    "windows-1252": CSV.encode("cp1252"),
    "utf-16": table(delimiter="\t").encode("utf-16"),
    "utf-16 with no bom": CSV.encode("utf-16-be"),
    "header as words": table([[" Subject", "ATTRIBUTE ", "Value", "Source system", "Observed At"], *ROWS]),
    "title": 'Subject:,Pumps of 5"\n"Exported; today\n\n' + CSV,
    "empty rows and columns": table([["", *row, ""] for row in (HEADER, [], *ROWS)]) + "  \n,,,\n",
    "spaces after commas": CSV.replace(",erp,", ", erp, ").replace(',"Pra', ', "Pra'),
    "day first": CSV.replace("2026-03-14", "14/03/2026").replace("2026-02-01", "01/02/2026"),
    "month first": CSV.replace("2026-03-14", "3/14/2026").replace("2026-02-01", "2/1/2026"),
    "code fence": f"```csv\n{CSV}```\n",
    "json lines": JSONL,
    "json numbers": JSONL.replace('"1.10"', "1.10").replace('"12345678901234567890"', "12345678901234567890"),
    "json from powershell": JSONL.replace("\n", "\r\n\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_facts(way):
    found = [[c.subject, c.attribute, c.value, c.system, c.observed_at] for c in read(SAVED[way])]
    assert found == [[*row[:4], at(f"{row[4]}T00:00Z")] for row in ROWS]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("14.03.2026", "2026-03-14T00:00-03:00"),
        ("2026/3/14 9:30", "2026-03-14T09:30-03:00"),
        ("14 de março de 2026 às 9h30", "2026-03-14T09:30-03:00"),
        ("14/fev/2026", "2026-02-14T00:00-03:00"),
        ("March 14th, 2026 12:05 AM", "2026-03-14T00:05-03:00"),
        ("Sat, 14 Mar 2026 21:30:00 GMT", "2026-03-14T21:30Z"),
        ("2026-03-14T09:30:01.25+0530", "2026-03-14T09:30:01.250+05:30"),
        ("05/05/2026 1:00 pm -04", "2026-05-05T13:00-04:00"),
    ],
)
def test_dates_are_read_in_the_named_zone_unless_they_carry_one(written, meant):
    assert read(one(observed_at=written), zone=ZoneInfo("America/Sao_Paulo"))[0].observed_at == at(meant)


def test_the_order_of_day_and_month_comes_from_an_option_or_a_later_row_and_is_never_guessed():
    doubtful = one(observed_at="01/02/2026")
    assert 'Line 2: observed_at "01/02/2026"' in refusal(doubtful)
    assert "--date-order" in refusal(doubtful)
    assert read(doubtful, date_order=DateOrder.MONTH_FIRST)[0].observed_at == at("2026-01-02T00:00Z")
    shown = doubtful + "eq,b,1,erp,13/02/2026\n"
    assert read(shown)[0].observed_at == at("2026-02-01T00:00Z")
    assert "line 3 is day-first and line 4 is month-first" in refusal(shown + "eq,c,1,erp,02/13/2026\n")
    assert "Line 3" in refusal(shown, date_order=DateOrder.MONTH_FIRST)


@pytest.mark.parametrize(
    ("written", "mark", "language", "stored"),
    [
        ("1.234", DecimalMark.POINT, "en", "1.234"),
        ("1.234", DecimalMark.COMMA, "en", "1234"),
        ("1,234", DecimalMark.COMMA, "en", "1.234"),
        ("1.234", DecimalMark.POINT, "pt-BR", "1,234"),
    ],
)
def test_an_ambiguous_number_needs_an_option_and_then_keeps_its_meaning(written, mark, language, stored):
    assert f'Line 2: value "{written}"' in refusal(one(written))
    assert "--decimal" in refusal(one(written))
    assert read(one(written), language=language, decimal=mark)[0].value == stored


REFUSED = {
    "is empty": b"",
    ".xlsx": b"PK\x03\x04\x14\x00",
    "no header": table(ROWS),
    'Line 1: "valid_untill" is not a field of a fact. Rename it to valid_until': table(
        [[*HEADER, "valid_untill"]]
    ),
    "value is given twice": table([[*HEADER, "Value"]]),
    "give --source": table([HEADER[:3]]),
    "Line 8: The header has 5 columns, and this row has 6": CSV + "eq,a,7,5,erp,2026-03-14\n",
    "Line 8: The header has 5 columns, and this row has 3": CSV + "eq,a,7",
    'Column 6 holds "x"': table([[*HEADER, ""], [*ROWS[0], "x"]]),
    "Line 2: A quote opens": CSV.replace("380 V", '"380 V'),
    "Line 4: The value is empty": one("two\nlines") + "eq,b,,erp,2026-03-14\n",
    "Line 8: It is not valid UTF-8": CSV.encode() + "eq,a,ação,erp,2026-03-14\n".encode("cp1252"),
    "holds a NUL": one("a\0"),
    "observed_at is empty": one(observed_at=""),
    "day number": one(observed_at="46095"),
    "two-digit year": one(observed_at="14/03/26"),
    "not a real date": one(observed_at="2026-02-30"),
    "is not a date": one(observed_at="2026-03-14 09:30 CST"),
    "clocks changed": one(observed_at="2026-11-01 01:30"),
    "JSON array": json.dumps([{"subject": "eq"}], indent=2),
    "several lines": json.dumps({"subject": "eq"}, indent=2),
    "Line 7: Not valid JSON": JSONL + '{"subject": "eq",}\n',
    "Line 1: value is a list": JSONL.replace('"380 V"', "[380]"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause):
    assert cause in refusal(REFUSED[cause], zone=ZoneInfo("America/New_York"))


def test_bad_rows_are_reported_together_within_bounds_and_a_common_fault_hides_no_rare_one():
    secret = "ghp_" + "a1" * 18
    rows = [["eq", "a", "1", "erp", f"day {number}"] for number in range(1000)]
    report = refusal(
        table([HEADER, *rows, ["eq", "a", "1", "nowhere", "2026-03-14"], [*ROWS[0][:4], secret]])
    ).splitlines()
    assert len(report) < 52
    assert report[-3].startswith("Line 1002: The fact's source is unknown")
    assert report[-2].startswith("Line 1003: observed_at")
    assert secret[:20] not in report[-2]
    assert report[-1] == f"And {1002 - len(report) + 1} more."


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("value", ["café €5", "ÁÉÍÓÚ ÇÃO", "São Paulo"])
def test_the_encoding_of_a_short_file_is_not_guessed_wrong(value, encoding):
    assert read(one(value).encode(encoding))[0].value == value


def test_an_encoding_and_columns_to_pass_over_can_be_named():
    content = table([[*HEADER, "Notes"], ["eq", "a", "ação", "erp", "2026-03-14", "x"]]).encode("cp850")
    assert read(content, "cp850", ignored=("notes",))[0].value == "ação"


@pytest.mark.parametrize(
    "each",
    [
        "subject,attribute,value\neq-%d,voltage,380 V\n",
        '"subject","attribute","value"\n"eq-%d","voltage","380 V"\n',
        '{"subject": "eq-%d", "attribute": "voltage", "value": "380 V"}\n',
    ],
)
def test_the_bom_and_header_of_a_second_file_that_was_joined_on_are_no_fact(each):
    joined = "".join("\ufeff" + each % number for number in (1, 2))
    assert [claim.subject for claim in read(joined, source="erp")] == ["eq-1", "eq-2"]


def test_a_role_that_is_a_json_number_survives_the_wait_on_disk():
    with closing(Spool("a")) as spool:
        spool.fill(read('{"subject": "eq", "attribute": "a", "value": 5, "acl": [100]}', source="erp"))
        assert [claim.readers for part in spool.parts(1) for claim in part] == [(("100",),)]
