"""Writing to a terminal. Other people's text stays text there too: it carries no escape sequence."""

import re
import sys

import typer

from sayso.jsondata import clean_text

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def show(text: str, *, bold: bool = False) -> None:
    """A command's result, on standard output."""
    typer.secho(_harmless(text, sys.stdout.encoding), bold=bold or None)


def remark(text: str, *, dim: bool = False) -> None:
    """Progress and errors, on standard error."""
    typer.secho(_harmless(text, sys.stderr.encoding), err=True, dim=dim or None)


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def _harmless(text: str, encoding: str) -> str:
    spelled = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], clean_text(text).replace("\r\n", "\n"))
    return spelled.encode(encoding, "backslashreplace").decode(encoding)
