"""Quotes what someone else wrote, on one line and with nothing in it unseen.

So it cannot pass for another argument, or for Sayso's own words.
"""

import re

from sayso.jsondata import Json, spelled
from sayso.slack.blocks import visible

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.*-]+")
# Padding could push the rest of a value to the start of the next row on a narrow screen.
_PADDING = re.compile(" {4,}")


def one_line(text: str) -> str:
    return _PADDING.sub(lambda run: f"\\s{{{len(run[0])}}}", visible(text).replace("\n", "\\n"))


def quoted(value: Json) -> str:
    return one_line(spelled(value))


def name_of(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else quoted(name)
