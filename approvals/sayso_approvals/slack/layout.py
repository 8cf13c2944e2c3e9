"""Puts lines of text into blocks: as many as fit, with the cut marked, or all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sayso.jsondata import JsonObject, canonical
from sayso.slack import blocks
from sayso_approvals.wording import Part

_CONTINUED = "… "


@dataclass(frozen=True)
class Fitted:
    content: list[JsonObject]
    is_whole: bool


def within(text: str, room: int, most: int = blocks.MAX_SECTION_TEXT) -> str:
    """At most `most` characters that take at most `room` once serialised, where one may take twelve."""
    if len(text) <= most and len(canonical(text)) <= room:
        return text
    kept = text[: most - len(blocks.CUT_MARK)]
    while kept and (size := len(canonical(kept + blocks.CUT_MARK))) > room:
        kept = kept[: min(len(kept) * room // size, len(kept) - 1)]
    return kept + blocks.CUT_MARK


def fitted(part: Part, room: int) -> Fitted:
    text = "\n".join(part.lines)
    shown = within(text, room)
    return Fitted([blocks.plain_context(within(part.title, 300)), _expanded(shown)], shown == text)


def whole(part: Part) -> list[JsonObject]:
    return [blocks.plain_context(part.title), *map(_expanded, _sections(part.lines))]


def _expanded(text: str) -> JsonObject:
    """Otherwise Slack folds a long section behind "see more"."""
    return blocks.plain_section(text) | {"expand": True}


def _sections(lines: Sequence[str]) -> Iterator[str]:
    text = ""
    for piece in (piece for line in lines for piece in _pieces(line)):
        if text and len(text) + 1 + len(piece) > blocks.MAX_SECTION_TEXT:
            yield text
            text = ""
        text += f"\n{piece}" if text else piece
    if text:
        yield text


def _pieces(line: str) -> Iterator[str]:
    """The rest of a long line is marked, so that it cannot pass for a line of its own."""
    mark, start = "", 0
    while len(line) - start > (room := blocks.MAX_SECTION_TEXT - len(mark)):
        end = line.rfind(" ", start + room - 100, start + room) + 1 or start + room
        yield mark + line[start:end]
        mark, start = _CONTINUED, end
    yield mark + line[start:]
