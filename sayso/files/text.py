"""Decodes a text file, in the encodings that editors and spreadsheets save."""

import codecs
import io
import json
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from sayso.errors import BadInput


class BadFile(BadInput):
    """The fault is in the file, and not in how the command was given."""


class BadLine(BadFile):
    """A fault after which the rest of the file cannot be read."""

    def __init__(self, line: int, what: str) -> None:
        super().__init__(f"Line {line}: {what}")
        self.line = line
        self.what = what


_LONGEST_LINE = 1 << 20

_BLOCK = 1 << 16
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet workbook (.xlsx or .ods) or a ZIP archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls)",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF-": "a PDF",
    b"PAR1": "a Parquet file",
    b"SQLite format 3": "a SQLite database",
}
_KEEP_BAD_BYTES = "sayso.mark"
_BAD_BYTE = "\udc80"
_UTF8_LETTER = re.compile("[^\x00-\x7f\udc80]")

# Decoding runs ahead of the lines, so a bad byte is marked, and reported when its line arrives.
codecs.register_error(_KEEP_BAD_BYTES, lambda error: (_BAD_BYTE, getattr(error, "end", 0)))


class _Cursor(io.RawIOBase):
    """A reading position of its own in a file that others are reading too."""

    def __init__(self, descriptor: int, position: int) -> None:
        self._descriptor = descriptor
        self.position = position

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = os.pread(self._descriptor, len(buffer), self.position)
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


class TextFile:
    """A file as lines of text, in UTF-8, UTF-16 or Windows-1252. It can be read more than once."""

    def __init__(self, descriptor: int, encoding: str | None) -> None:
        self._descriptor = descriptor
        self._start = os.lseek(descriptor, 0, os.SEEK_CUR)
        self.size = os.fstat(descriptor).st_size
        self.position = 0
        """How far the latest reading has come, in bytes."""
        head = os.pread(descriptor, 32, self._start)
        for signature, kind in _NOT_TEXT.items():
            if head.startswith(signature):
                raise BadFile(f"This file is {kind}. Save its facts as CSV or JSON Lines.")
        # With no BOM, this still tells UTF-16 by where the zero bytes fall.
        self.encoding = _known(encoding) if encoding else json.detect_encoding(head)
        self.is_windows_1252 = not encoding and self.encoding == "utf-8" and self._has_only_legacy_letters()
        if self.is_windows_1252:
            self.encoding = "cp1252"

    def lines(self) -> Iterator[str]:
        """Yield each line with its own ending, which may be LF, CRLF or CR."""
        cursor = _Cursor(self._descriptor, self._start)
        with self._decoded(cursor) as text:
            for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
                self.position = cursor.position
                if len(line) == _LONGEST_LINE:
                    raise BadLine(number, f"It is longer than {_LONGEST_LINE:,} characters.")
                if _BAD_BYTE in line:
                    raise BadLine(
                        number,
                        f"It is not valid {self.encoding.removesuffix('-sig').upper()}. The file may mix "
                        "encodings. Save it as UTF-8, or name its encoding with --encoding.",
                    )
                yield line.lstrip("\ufeff") if number == 1 else line

    def read(self) -> str:
        """Return the whole text, however long its lines are."""
        with self._decoded(_Cursor(self._descriptor, self._start)) as text:
            whole = text.read()
        if _BAD_BYTE in whole:
            raise BadFile(f"The file is not valid {self.encoding}.")
        return whole.lstrip("\ufeff")

    def _decoded(self, cursor: _Cursor) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BufferedReader(cursor, _BLOCK), self.encoding, _KEEP_BAD_BYTES, newline="")

    def _has_only_legacy_letters(self) -> bool:
        """Return whether the file has bytes that are not UTF-8, and no UTF-8 letters beyond ASCII.

        A file with both would be garbled by either reading, so `lines` refuses it. A statistical detector
        would not do: charset_normalizer takes a short UTF-8 file that holds "café €5" for Windows-1252.
        """
        has_bad_bytes = False
        with self._decoded(_Cursor(self._descriptor, self._start)) as text:
            while block := text.read(_BLOCK):
                if not block.isascii():
                    if _UTF8_LETTER.search(block):
                        return False
                    has_bad_bytes = True
        return has_bad_bytes


@contextmanager
def open_text(stream: IO[bytes], encoding: str | None = None) -> Iterator[TextFile]:
    """Open a file or a pipe. A pipe is copied to a temporary file with no name, so a crash leaves none."""
    if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
        yield TextFile(stream.fileno(), encoding)
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        os.lseek(copy.fileno(), 0, os.SEEK_SET)
        yield TextFile(copy.fileno(), encoding)


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise BadInput(f"There is no encoding {encoding}. Try utf-8, cp1252, cp850 or mac-roman.") from None
    return encoding
