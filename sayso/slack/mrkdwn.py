"""Spans and code written as Slack's mrkdwn, in pieces that each fit a section."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from sayso.slack.blocks import escape
from sayso.slack.spans import CODE, Span, from_text

# Sizes are in serialised characters, which bounds a section's length and a message's size at once.
SECTION_SIZE = 2_900
_LINE_SIZE = 2_600  # leaves room for the prefixes of lists and quotes
_TEXT_SIZE = 2_500  # and for a span's marks

# mrkdwn has no escape for its formatting characters, which act only at the edge of a word.
_WORD_EDGE = "\u200b"
_NO_WORD_EDGE = "\u00ad"
_COULD_FORMAT = re.compile(r"\*{4,}|_{4,}|~{4,}|(?<![^\W_])[*_~](?=\S)|(?<=\S)[*_~](?![^\W_])|`")


def size(mrkdwn: str) -> int:
    return len(json.dumps(mrkdwn)) - 2


def lines(spans: Sequence[Span]) -> Iterator[str]:
    """Formatting cannot cross the end of a line, so every line opens and closes its own."""
    line: list[Span] = []
    for span in spans:
        first, *others = span.text.split("\n")
        line.append(span._replace(text=first))
        for text in others:
            yield from _wrapped(line)
            line = [span._replace(text=text)]
    yield from _wrapped(line)


def fences(code: str, hosts: Collection[str]) -> list[str]:
    code_lines: list[str] = []
    for line in code.split("\n"):
        # A line that is split keeps no address whole: half of an allowed host's name is another host.
        text = _code_line(line, hosts)
        code_lines += [text] if size(escape(text)) <= _TEXT_SIZE else _split(_code_line(line, ()))
    return [f"```\n{part}\n```" for part in pack(map(escape, code_lines), "\n", _LINE_SIZE) if part.strip()]


def pack(pieces: Iterable[str], separator: str, limit: int) -> Iterator[str]:
    """Join neighbours for as long as they fit."""
    group: list[str] = []
    used, gap = 0, size(separator)
    for piece in pieces:
        needed = size(piece) + gap
        if group and used + needed > limit:
            yield separator.join(group)
            group, used = [], 0
        group.append(piece)
        used += needed
    if group:
        yield separator.join(group)


def _code_line(line: str, hosts: Collection[str]) -> str:
    text = "".join(span.text for span in from_text(line, hosts))
    return re.sub("`(?=``)", f"`{_WORD_EDGE}", text)


def _wrapped(spans: list[Span]) -> Iterator[str]:
    # A formatting character that is alone on its line has nothing to pair with, and is left as it is.
    counts = Counter("".join(span.marks * 2 + "".join(_COULD_FORMAT.findall(span.text)) for span in spans))

    def disarm(match: re.Match[str]) -> str:
        return f"{_NO_WORD_EDGE}{match[0]}{_NO_WORD_EDGE}" if counts[match[0][0]] > 1 else match[0]

    pieces = [""]
    after_mark = False
    for span in spans:
        is_literal = span.url or CODE in span.marks
        text = span.text if is_literal else _COULD_FORMAT.sub(disarm, span.text)
        for part in [text] if span.url else _split(text):
            piece = _marked(span._replace(text=part))
            has_marks = bool(span.marks and part.strip())
            if _needs_edge(pieces[-1][-1:], piece[0], after_mark, has_marks):
                piece = _WORD_EDGE + piece
            pieces.append(piece)
            after_mark = has_marks
    return pack(pieces, "", _LINE_SIZE)


def _needs_edge(before: str, after: str, closes: bool, opens: bool) -> bool:
    if not before.strip() or after.isspace():
        return False
    return (opens and before not in "([\"'") or (closes and after not in ".,;:!?)]\"'")


def _marked(span: Span) -> str:
    core = span.text.strip()
    if not core:
        return span.text
    before, _, after = span.text.partition(core)
    if span.url:
        core = f"<{escape(span.url)}>" if core == span.url else f"<{escape(span.url)}|{escape(core)}>"
    else:
        core = escape(core)
    return f"{before}{span.marks}{core}{span.marks[::-1]}{after}"


def _split(text: str) -> Iterator[str]:
    """Parts that fit once they are escaped, ending at a space where there is one."""
    start = 0
    while start < len(text):
        part = text[start : start + _TEXT_SIZE]
        while (needed := size(escape(part))) > _TEXT_SIZE:
            part = part[: len(part) * _TEXT_SIZE // needed]
        if start + len(part) < len(text):
            part = part[: part.rfind(" ") + 1] or part
        yield part
        start += len(part)
