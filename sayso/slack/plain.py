"""A message's words without its blocks, for when Slack rejects those."""

import html
import re
from collections.abc import Iterator

from sayso.jsondata import Json, JsonObject
from sayso.slack import blocks

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
# Up to a line's end if there is one, else a word's, and never inside an entity.
_PIECE = re.compile(
    rf".{{1,{blocks.MAX_FALLBACK_TEXT}}}\Z|.{{1000,{blocks.MAX_FALLBACK_TEXT - 1}}}\n"
    rf"|.{{1000,{blocks.MAX_FALLBACK_TEXT - 1}}} |.{{1,{blocks.MAX_FALLBACK_TEXT}}}(?![a-z]{{0,3}};)"
    rf"|.{{1,{blocks.MAX_FALLBACK_TEXT}}}",
    re.DOTALL,
)


def has_buttons(body: JsonObject) -> bool:
    return any(block["type"] == "actions" or "accessory" in block for block in body.get("blocks", ()))


def bodies(body: JsonObject, note: str | None = None) -> list[JsonObject]:
    """As many messages as the words need."""
    text = "\n".join([*_texts(body["blocks"]), *([note] if note else [])])
    markup = blocks.escape(blocks.defang(text, bare_domains=True))
    pieces = [piece for piece in _PIECE.findall(markup) if piece.strip()] or [body["text"]]
    return [{"text": piece, "blocks": []} for piece in pieces]


def _texts(value: Json) -> Iterator[str]:
    match value:
        case {"type": "button"}:
            pass
        case {"type": "mrkdwn", "text": str(markup)}:
            yield html.unescape(_MARKUP.sub(_spelled_out, markup))
        case {"text": str(text)}:
            yield text
        case dict() | list():
            for inner in value.values() if isinstance(value, dict) else value:
                yield from _texts(inner)


def _spelled_out(markup: re.Match[str]) -> str:
    target, label = markup[1], markup[2]
    if not label:
        return target
    return label if target.startswith(("!", "@", "#")) else f"{label} ({target})"
