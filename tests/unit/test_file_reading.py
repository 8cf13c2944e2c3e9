"""Ordinary files are read rightly, and hostile ones are named as unread."""

import base64
import io
import zipfile
import zlib
from datetime import date

import openpyxl
import pytest
from PIL import Image

from sayso.files.content import Reading, Reason
from sayso.files.reading import plain_name, read_file
from sayso.files.tables import csv_table
from sayso.messages import catalogue
from tests.support.files import pdf, picture, workbook

ROWS = [["WO-1", "Válvula", 1200.5], ["WO-2", "Pump, big", 7]]


def read(name: str, data: bytes) -> Reading:
    return read_file(name, data, 2**20)


@pytest.mark.parametrize(
    "text",
    [
        'id,part,cost\nWO-1,Válvula,"1,200.50"\nWO-2,"Pump, big",7',
        "sep=;\r\nid;part;cost\r\nWO-1;Válvula;1.200,50\r\n;;\r\nWO-2;Pump, big;7\r\n",
        "Orders, May\n\nid\tpart\tcost\nWO-1\tVálvula\t1200,5\nid\tpart\tcost\nWO-2\tPump, big\t7\n",
        ',id,part,cost,\n,WO-1, Válvula ,1200.5,\n,WO-2,"Pump, big",7,\n,Total,,1207.5,\nPrinted by Ana\n',
    ],
)
def test_a_table_is_found_however_it_was_saved(text: str) -> None:
    table = csv_table(text)
    assert (table["columns"], table["rows"]) == (["id", "part", "cost"], ROWS)


def test_nothing_in_a_table_is_guessed_or_lost() -> None:
    table = csv_table("code;item;weight;code\n007;x;1.234;a\n8;y;2;b;stray\nTotal;;3\n")
    assert table["columns"] == ["code", "item", "weight", "code (4)", "column 5"]
    assert table["rows"] == [["007", "x", "1.234", "a", None], ["8", "y", "2", "b", "stray"]]
    assert table["notes"] == [
        "Not counted as a row: Total | 3",
        "Column weight is left as text: 1.234 may be a fraction or thousands. Ask which before using it.",
    ]
    table = csv_table("id;cost;mass\n;;kg\nA;R$ 1.200,50;1.500\nB;-R$ 3,00;n/a\n")
    assert table["rows"] == [["A", 1200.5, 1500], ["B", -3, "n/a"]]
    assert table["notes"] == ["Not counted as a row: kg", "Column cost is in R$."]
    assert csv_table("item,size\n1.1,1.5E+03\n1.10,2")["rows"] == [["1.1", 1500], ["1.10", 2]]
    assert csv_table("```csv\nOrder,Stock\nid,qty\nA1,3\nA2,4\n```\n")["rows"] == [["A1", 3], ["A2", 4]]
    assert csv_table("WO-741\nWO-742\n")["rows"] == [["WO-741"], ["WO-742"]]
    assert csv_table("site,2025,2026\nNorth,1500,1600\n")["columns"] == ["site", "2025", "2026"]


def test_each_format_is_read() -> None:
    assert read("a.txt", "Olá\r\nfim".encode("utf-16")).text == "Olá\nfim"
    assert read("A.CSV", "id;part\n1;Válvula".encode("cp1252")).value()["rows"] == [
        {"id": 1, "part": "Válvula"}
    ]
    assert "never closed" in read("a.csv", b'id,part\n1,"big\n2,small\n').value()
    sheets = read("a.xlsx", workbook(Open=[["May"], [], ["id", "due"], [741, date(2026, 5, 3)]], Empty=[]))
    assert sheets.value() == {
        "name": "Open",
        "notes": ["Above the table: May"],
        "columns": ["id", "due"],
        "row_count": 1,
        "rows": [{"id": 741, "due": "2026-05-03"}],
    }
    assert read("a", pdf("Válvula 7", "")).value().startswith("[Page 1]\nVálvula 7\n\n[Page 2]\n[This page")
    with Image.open(io.BytesIO(base64.b64decode(read("a.png", picture(3136, 100)).picture or ""))) as shown:
        assert (shown.format, shown.size, shown.getpixel((0, 0))) == ("JPEG", (1568, 50), (255, 255, 255))


def archive(name: str, megabytes: int) -> bytes:
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        zipped.writestr(name, "<a/>")
        zipped.infolist()[0].file_size = megabytes * 2**20
    return saved.getvalue()


def test_what_cannot_be_read_has_a_reason() -> None:
    sparse = openpyxl.Workbook()
    sparse.active["A1"] = sparse.active["XFD1048576"] = 1
    sparse.save(corners := io.BytesIO())
    files = {
        "large.txt": (b"a" * (2**20 + 1), Reason.TOO_LARGE),
        "bomb.xlsx": (archive("xl/workbook.xml", 900), Reason.TOO_COSTLY),
        "corners.xlsx": (corners.getvalue(), Reason.TOO_COSTLY),
        "wide.csv": (b"a," * 5000 + b"\n" + b"b\n" * 5000, Reason.TOO_COSTLY),
        "vast.png": (picture(9000, 9000, "1"), Reason.TOO_COSTLY),
        "letter.docx": (archive("word/document.xml", 0), Reason.OTHER_TYPE),
        "program": (b"\x7fELF\x02\x01\x01\x00", Reason.OTHER_TYPE),
        "zeros.txt": (bytes(4), Reason.OTHER_TYPE),
        "cut.xlsx": (workbook(A=[[1]])[:900], Reason.DAMAGED),
        "mixed.txt": ("é".encode() + "é".encode("cp1252"), Reason.ENCODING),
        "scan.pdf": (pdf(""), Reason.NO_TEXT),
        "empty.txt": (b"", Reason.EMPTY),
    }
    assert {name: read(name, data).unread for name, (data, _) in files.items()} == {
        name: reason for name, (_, reason) in files.items()
    }
    assert all(f"unread_{reason}" in catalogue() for reason in Reason)


def test_a_name_is_one_short_line() -> None:
    assert plain_name("C:\\Users\\ana\\may\n\u202eorders.csv") == "may  orders.csv"
    assert plain_name("a" * 500 + ".csv") == "a" * 115 + "….csv"


def test_a_small_pdf_that_is_slow_to_read_is_given_up(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("sayso.files.reading.SECONDS", 1)
    packed = zlib.compress(b"BT /F1 8 Tf 20 700 Td (aaaa) Tj ET\n" * 3_000_000, 1)
    stream = b"9 0 obj\n<</Filter/FlateDecode/Length %d>>\nstream\n%b\nendstream\nendobj\n" % (
        len(packed),
        packed,
    )
    slow = pdf("x").replace(b"/Contents 5", b"/Contents 9").replace(b"trailer", stream + b"trailer")
    assert read("slow.pdf", slow).unread is Reason.TOO_COSTLY
