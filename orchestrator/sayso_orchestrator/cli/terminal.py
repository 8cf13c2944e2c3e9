"""Prints to the terminal, with control characters escaped so that untrusted text cannot steer it."""

import re
import shutil
import sys
import textwrap
from functools import partial

import typer

from sayso.jsondata import clean_text, shorten

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDTH_IN_A_LOG = 120


def show(text: str, *, bold: bool = False) -> None:
    """Print a command's result on standard output."""
    typer.secho(_harmless(text, sys.stdout.encoding), bold=bold or None)


def notify(text: str, *, dim: bool = False) -> None:
    """Print progress or an error on standard error."""
    typer.secho(_harmless(text, sys.stderr.encoding), err=True, dim=dim or None)


def wrapped(text: str) -> str:
    """Wrap text between words to the terminal's width. Text for a pipe is left unchanged."""
    if not sys.stdout.isatty():
        return text
    width = shutil.get_terminal_size().columns
    fill = partial(textwrap.fill, replace_whitespace=False, break_long_words=False, break_on_hyphens=False)
    return "\n".join(
        fill(line, width, subsequent_indent=line.removesuffix(line.lstrip(" ")))
        for line in text.replace("\r\n", "\n").split("\n")
    )


def clipped(line: str) -> str:
    """Shorten a line to one row of the terminal."""
    width = shutil.get_terminal_size().columns if sys.stderr.isatty() else _WIDTH_IN_A_LOG
    line = _harmless(line, sys.stderr.encoding)
    return shorten(line, width)


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def _harmless(text: str, encoding: str) -> str:
    spelled = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], clean_text(text).replace("\r\n", "\n"))
    return spelled.encode(encoding, "backslashreplace").decode(encoding)
