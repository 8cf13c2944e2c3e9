"""Block Kit builders that keep untrusted text as text, and stay inside Slack's limits.

The `plain_` builders, `header` and button labels take any text. The `mrkdwn_` builders take markup,
so whatever somebody else wrote goes through `escape` first.
"""

import html
import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal

import regex

from sayso.jsondata import Json, JsonObject, clean_text, shorten

MAX_MESSAGE_BLOCKS = 50
MAX_VIEW_BLOCKS = 100
MAX_MESSAGE_SIZE = 10_000  # of `serialised_size`; Slack's own limit is undocumented, and a little higher
MAX_FALLBACK_TEXT = 4_000
MAX_SECTION_TEXT = 3_000
MAX_CONTEXT_TEXT = 2_000
MAX_CONTEXT_ELEMENTS = 10
MAX_HEADER_TEXT = 150
MAX_ACTIONS = 25
MAX_ACTION_ID = 255
MAX_BUTTON_LABEL = 75
MAX_BUTTON_VALUE = 2_000
MAX_TASK_TITLE = 256
MAX_OPTION_LABEL = 75
MAX_MODAL_TITLE = 24

TaskStatus = Literal["pending", "in_progress", "complete", "error"]

CUT_MARK = " […]"
EMPTY_MARK = "—"

_USER_ID = re.compile(r"[UW][A-Z0-9_]+")
_BROADCAST = re.compile(r"@(?=here|channel|everyone|group)", re.IGNORECASE)
_SCHEME_COLON = re.compile(r":(?=//)|(?:(?<=mailto)|(?<=\btel)):(?=\S)", re.IGNORECASE)
_DOTTED_NAME = re.compile(r"(?<![\w-])[\w-]++(?:\.[\w-]++)++")
_DOMAIN_ENDING = re.compile(r"\.(?:[^\W\d_]{2,}(?![^\W_])|xn--)")
_UNFINISHED_MARKUP = re.compile(r"(?:<[^<>]*|&[a-z]{0,3})\Z")
_UNSEEN = regex.compile(r"(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]")


def escape(text: str) -> str:
    """Escape text for use inside mrkdwn, where it can then neither mention nor link."""
    return clean_text(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def defang(text: str, *, bare_domains: bool) -> str:
    """Respell addresses as `https[:]//host[.]example`, and break `@here`, so that Slack acts on neither.

    A bare domain cannot be told from a file name, so those are respelled only on request.
    """

    def respell(match: re.Match[str]) -> str:
        name = match[0]
        has_path = text.startswith("/", match.end())
        is_host = (
            text.endswith("//", 0, match.start())
            or "www." in name.lower()
            or ((bare_domains or has_path) and _DOMAIN_ENDING.search(name))
        )
        return name.replace(".", "[.]") if is_host else name

    return _BROADCAST.sub("@\u2060", _SCHEME_COLON.sub("[:]", _DOTTED_NAME.sub(respell, text)))


def inert(text: str) -> str:
    """Make text safe as a message's top-level `text`, for which Slack cannot switch off links."""
    return _fit_markup(escape(defang(text, bare_domains=True)), MAX_FALLBACK_TEXT)


def visible(text: str) -> str:
    """Spell out each character that a reader would not see, or that reorders those around it."""
    return _UNSEEN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def user_mention(user_id: str) -> str:
    """Return markup that notifies one person. Anything but a user's id comes back as mere text."""
    return f"<@{user_id}>" if _USER_ID.fullmatch(user_id) else escape(user_id)


def date(epoch_seconds: float) -> str:
    """Return markup for a time, which each reader sees in their own time zone."""
    seconds = int(epoch_seconds)
    fallback = datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")
    return f"<!date^{seconds}^{{date_short_pretty}} {{time}}|{fallback}>"


def plain_section(text: str) -> JsonObject:
    return {"type": "section", "text": plain_text(text, MAX_SECTION_TEXT)}


def mrkdwn_section(mrkdwn: str) -> JsonObject:
    return {"type": "section", "text": _mrkdwn(mrkdwn, MAX_SECTION_TEXT)}


def plain_context(*texts: str) -> JsonObject:
    return {"type": "context", "elements": [plain_text(text, MAX_CONTEXT_TEXT) for text in _fold(texts)]}


def mrkdwn_context(*mrkdwn: str) -> JsonObject:
    return {"type": "context", "elements": [_mrkdwn(text, MAX_CONTEXT_TEXT) for text in _fold(mrkdwn)]}


def header(text: str) -> JsonObject:
    return {"type": "header", "text": plain_text(text, MAX_HEADER_TEXT)}


def button(
    label: str, action_id: str, value: str, style: Literal["primary", "danger"] | None = None
) -> JsonObject:
    # These two come back with the click. Cut short, they could name something else.
    if not 0 < len(action_id) <= MAX_ACTION_ID:
        raise ValueError(f"A button's action id takes 1 to {MAX_ACTION_ID} characters.")
    if not 0 < len(value) <= MAX_BUTTON_VALUE:
        raise ValueError(f"A button's value takes 1 to {MAX_BUTTON_VALUE} characters.")
    element = {"type": "button", "text": plain_text(label, MAX_BUTTON_LABEL), "action_id": action_id}
    return element | {"value": value} | ({"style": style} if style else {})


def actions(*buttons: JsonObject) -> JsonObject:
    if not 0 < len(buttons) <= MAX_ACTIONS:
        raise ValueError(f"An actions block takes 1 to {MAX_ACTIONS} buttons.")
    return {"type": "actions", "elements": list(buttons)}


def option(label: str, value: str) -> JsonObject:
    return {"text": plain_text(label, MAX_OPTION_LABEL), "value": value}


def labelled_input(block_id: str, label: str, element: JsonObject) -> JsonObject:
    text = plain_text(label, MAX_CONTEXT_TEXT)
    return {"type": "input", "block_id": block_id, "label": text, "element": element}


def plan(title: str, tasks: Sequence[JsonObject]) -> JsonObject:
    """Build a list of steps, which Slack shows folded under its title. Titles are plain text."""
    return {"type": "plan", "title": _title(title), "tasks": list(tasks)}


def task(task_id: str, title: str, status: TaskStatus) -> JsonObject:
    return {"type": "task_card", "task_id": task_id, "title": _title(title), "status": status}


def _title(text: str) -> str:
    return shorten(clean_text(text), MAX_TASK_TITLE, mark=CUT_MARK)


def serialised_size(blocks: Sequence[JsonObject]) -> int:
    """Count characters as slack-sdk sends them. It escapes all but ASCII, so no count is higher."""
    return len(json.dumps(list(blocks)))


def plain_text(text: str, limit: int) -> JsonObject:
    text = clean_text(text) if text.strip() else EMPTY_MARK
    return {"type": "plain_text", "text": shorten(text, limit, mark=CUT_MARK), "emoji": False}


def _mrkdwn(mrkdwn: str, limit: int) -> JsonObject:
    # Without `verbatim`, Slack brings a bare @here or URL to life, escaped or not.
    return {"type": "mrkdwn", "text": _fit_markup(clean_text(mrkdwn), limit), "verbatim": True}


def _fit_markup(markup: str, limit: int) -> str:
    if len(markup) > limit:
        return _UNFINISHED_MARKUP.sub("", markup[: limit - len(CUT_MARK)]) + CUT_MARK
    return markup if markup.strip() else EMPTY_MARK


def _fold(texts: Sequence[str]) -> list[str]:
    """Fit texts into one context block. Those left over share its last element."""
    texts = [text for text in texts if text.strip()]
    last = MAX_CONTEXT_ELEMENTS - 1
    if len(texts) > last:
        return [*texts[:last], " · ".join(texts[last:])]
    return texts or [EMPTY_MARK]


_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
# Up to a line's end if there is one, else a word's, and never inside an entity.
_PIECE = re.compile(
    rf".{{1,{MAX_FALLBACK_TEXT}}}\Z|.{{1000,{MAX_FALLBACK_TEXT - 1}}}\n"
    rf"|.{{1000,{MAX_FALLBACK_TEXT - 1}}} |.{{1,{MAX_FALLBACK_TEXT}}}(?![a-z]{{0,3}};)"
    rf"|.{{1,{MAX_FALLBACK_TEXT}}}",
    re.DOTALL,
)


def has_buttons(body: JsonObject) -> bool:
    return any(block["type"] == "actions" or "accessory" in block for block in body.get("blocks", ()))


def plain_bodies(body: JsonObject, note: str | None = None) -> list[JsonObject]:
    """Return a message's words without its blocks, in as many messages as they need."""
    text = "\n".join([*_texts(body["blocks"]), *([note] if note else [])])
    markup = escape(defang(text, bare_domains=True))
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
