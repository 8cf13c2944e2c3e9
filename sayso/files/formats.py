"""Tells a file's format from its first bytes, and reads it with that format's library.

`reading.py` runs this as a process of its own, with the file as standard input.
"""

import base64
import csv
import datetime
import io
import json
import re
import resource
import sys
import zipfile
from typing import IO

from sayso.files.content import Cell, Reading, Reason, Unread
from sayso.files.tables import MOST_CELLS, csv_table, sheet_table
from sayso.files.text import BadFile, TextFile

_MEMORY_BYTES = 1536 * 2**20
_UNPACKED_BYTES = 256 * 2**20
_MOST_PAGES = 2000
_MOST_PIXELS = 64_000_000
_LONGEST_SIDE = 1568
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin"}
_OPEN_DOCUMENT = b"application/vnd.oasis.opendocument.spreadsheet"
_STRAY_CONTROLS = 2
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")


def read(file: IO[bytes], suffix: str) -> Reading:
    head = file.read(1024)
    file.seek(0)
    if _PICTURE.match(head):
        return _picture(file)
    if head.lstrip().startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in head):
        return _pdf(file)
    if head.startswith(b"PK\x03\x04"):
        _check_archive(file, head)
        return _workbook(file)
    if head.startswith(b"\xd0\xcf\x11\xe0"):  # Word and Outlook use this container too
        if suffix not in (".xls", ".xlsx", ".xlsm", ".xlsb"):
            raise Unread(Reason.OTHER_TYPE)
        return _workbook(file)
    return _text(file, suffix, head)


def _text(file: IO[bytes], suffix: str, head: bytes) -> Reading:
    not_text = Reason.DAMAGED if suffix in (".pdf", ".xlsx", ".png", ".jpg", ".jpeg") else Reason.OTHER_TYPE
    controls = _CONTROL.findall(head.decode(json.detect_encoding(head), "ignore"))
    if not_text is Reason.DAMAGED or len(controls) > _STRAY_CONTROLS or set(head) == {0}:
        raise Unread(not_text)
    try:
        text = TextFile(file.fileno(), None).read()
    except BadFile:
        raise Unread(Reason.ENCODING) from None
    if not (text := text.rstrip("\x1a")).strip():
        raise Unread(Reason.EMPTY)
    if suffix in (".csv", ".tsv"):
        csv.field_size_limit(len(text))
        try:
            return Reading(tables=[csv_table(text)])
        except csv.Error:
            text = f"[A quote in this file is never closed, so its rows cannot be counted.]\n{text}"
    return Reading(text=_with_plain_line_ends(text))


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _check_archive(file: IO[bytes], head: bytes) -> None:
    """Refuse what is no workbook, or admits to being huge. The memory limit stops one that lies."""
    with zipfile.ZipFile(file) as archive:
        if _WORKBOOK_PARTS.isdisjoint(archive.namelist()) and _OPEN_DOCUMENT not in head:
            raise Unread(Reason.OTHER_TYPE)
        if sum(part.file_size for part in archive.infolist()) > _UNPACKED_BYTES:
            raise Unread(Reason.TOO_COSTLY)
    file.seek(0)


def _workbook(file: IO[bytes]) -> Reading:
    import python_calamine as calamine

    try:
        workbook = calamine.CalamineWorkbook.from_filelike(file)
    except calamine.PasswordError:
        raise Unread(Reason.LOCKED) from None
    tables, cells = [], 0
    for about in workbook.sheets_metadata:
        if about.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        try:
            sheet = workbook.get_sheet_by_name(about.name)
        except calamine.CalamineError as error:
            raise Unread(Reason.TOO_COSTLY if "limit exceeded" in str(error) else Reason.DAMAGED) from None
        if (cells := cells + sheet.height * sheet.width) > MOST_CELLS:
            raise Unread(Reason.TOO_COSTLY)
        lines = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
        table = sheet_table(about.name, ([_cell(cell) for cell in line] for line in lines))
        if about.visible != calamine.SheetVisibleEnum.Visible:
            table["notes"].append("This sheet is hidden, so the sender may not know of it.")
        if table["columns"]:
            tables.append(table)
    if not tables:
        raise Unread(Reason.EMPTY)
    return Reading(tables=tables)


def _cell(cell: object) -> Cell:
    if isinstance(cell, float):
        # Excel shows 15 digits, and so hides the rest of 0.1 + 0.2.
        return int(cell) if cell.is_integer() else float(f"{cell:.15g}")
    if isinstance(cell, str | int):
        return cell
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(getattr(cell, "value", cell))  # an error such as #N/A, or a duration


def _pdf(file: IO[bytes]) -> Reading:
    import pypdfium2 as pdfium  # type: ignore[import-untyped]

    try:
        document = pdfium.PdfDocument(file.read())
    except pdfium.PdfiumError as error:
        is_locked = error.err_code == pdfium.raw.FPDF_ERR_PASSWORD
        raise Unread(Reason.LOCKED if is_locked else Reason.DAMAGED) from None
    if len(document) > _MOST_PAGES:
        raise Unread(Reason.TOO_COSTLY)
    document.init_forms()
    pages = []
    for page in document:
        # What was typed into a form is no part of the page's text until the page is flattened and reloaded.
        pdfium.raw.FPDFPage_Flatten(page, pdfium.raw.FLAT_NORMALDISPLAY)
        page.close()
    for page in document:
        pages.append(_with_plain_line_ends(page.get_textpage().get_text_bounded()).strip())
        page.close()
    if not any(pages):
        raise Unread(Reason.NO_TEXT)
    blank = "[This page holds no text. It may be a scan, which was not read.]"
    return Reading(text="\n\n".join(f"[Page {at}]\n{text or blank}" for at, text in enumerate(pages, 1)))


def _picture(file: IO[bytes]) -> Reading:
    """Encode the pixels anew, so that a provider gets a size that it takes, and no metadata."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None
    with Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP")) as opened:
        if opened.width * opened.height > _MOST_PIXELS:
            raise Unread(Reason.TOO_COSTLY)
        opened.draft(None, (_LONGEST_SIDE, _LONGEST_SIDE))
        picture = ImageOps.exif_transpose(opened).convert("RGBA")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    on_white = Image.new("RGB", picture.size, "white")
    on_white.paste(picture, mask=picture)
    on_white.save(encoded := io.BytesIO(), "JPEG", quality=85)
    return Reading(picture=base64.b64encode(encoded.getvalue()).decode())


def main() -> None:
    suffix, seconds, most_bytes = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    # The limit on time holds even if the parent dies. A core dump would keep the file past its erasure.
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    try:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as file:
            reading = read(file, suffix)
        output = json.dumps(vars(reading), separators=(",", ":"), ensure_ascii=False, allow_nan=False)
        encoded = output.encode(errors="replace")
        # A row is shown as an object, which repeats the names of the columns.
        names = sum(len(table["rows"]) * sum(map(len, table["columns"])) for table in reading.tables)
        if len(encoded) > most_bytes or names > 2 * most_bytes:
            raise Unread(Reason.TOO_COSTLY)
    except Exception as error:  # noqa: BLE001  # each library has errors of its own for a damaged file
        failure = Reason.TOO_COSTLY if isinstance(error, MemoryError) else Reason.DAMAGED
        encoded = json.dumps({"unread": error.reason if isinstance(error, Unread) else failure}).encode()
    sys.stdout.buffer.write(encoded)


if __name__ == "__main__":
    main()
