"""Writes inline Markdown and code as Slack's mrkdwn, in pieces that each fit a section.

A span is a run of text in one style. The functions that build spans decide which links are live.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from markdown_it.token import Token

from sayso.slack.blocks import defang, escape

BOLD, ITALIC, STRIKE, CODE = "*", "_", "~", "`"
_MARKS = {"strong": BOLD, "em": ITALIC, "s": STRIKE}

# A live link cannot be split, so it has to fit a section however its characters are escaped.
_MAX_URL = 1_000
_MAX_LABEL = 100

_BARE_URL = re.compile(r"(?:https?://|\bwww\.)[^\s<>\"`|]*[^\s<>\"`|.,;:!?')\]*_~]", re.IGNORECASE)
# Narrow on purpose: with a user name or a backslash in it, parsers disagree on which host a URL names.
_PLAIN_URL = re.compile(r"(?ai)https?://(?P<host>[a-z0-9.-]+)(?::\d+)?(?:[/?#][\w.~:/?#@!$&'()*+,;=%-]*)?")
_dead = partial(defang, bare_domains=True)
_harmless = partial(defang, bare_domains=False)


class TextSpan(NamedTuple):
    text: str
    marks: str = ""  # Slack's formatting characters, outermost first
    url: str = ""  # set only on a live link


def is_allowed(url: str, hosts: Collection[str]) -> bool:
    match = _PLAIN_URL.fullmatch(url)
    return match is not None and match["host"].lower() in hosts and len(url) + 4 * url.count("&") <= _MAX_URL


def from_tokens(tokens: Sequence[Token], hosts: Collection[str], marks: str = "") -> list[TextSpan]:
    # Neighbours are joined first, so that an address written in pieces is still seen as one.
    pieces = (span for span in _walk(tokens, hosts, marks) if span.text)
    spans: list[TextSpan] = []
    for (style, url), group in groupby(pieces, lambda span: (span.marks, span.url)):
        alike = list(group)
        spans += alike if url else from_text("".join(span.text for span in alike), hosts, style)
    return spans


def from_text(text: str, hosts: Collection[str], marks: str = "") -> list[TextSpan]:
    """Split plain text into spans. An address becomes a link if its host is allowed, or is respelled."""
    spans, done = [], 0
    for match in _BARE_URL.finditer(text):
        url = f"https://{match[0]}" if match[0][0] in "wW" else match[0]
        if is_allowed(url, hosts):
            spans += [TextSpan(_harmless(text[done : match.start()]), marks), TextSpan(match[0], marks, url)]
            done = match.end()
    spans.append(TextSpan(_harmless(text[done:]), marks))
    return [span for span in spans if span.text]


def _walk(tokens: Sequence[Token], hosts: Collection[str], base_marks: str) -> Iterator[TextSpan]:
    opened: list[str] = []
    marks, previous = base_marks, ""
    stream = iter(tokens)
    for token in stream:
        if token.tag in _MARKS:
            if token.nesting > 0:
                # In 2*3*4 the stars multiply.
                opened.append("" if token.markup[0] == "*" and previous[-1:].isdigit() else _MARKS[token.tag])
            if not (opened[-1] if token.nesting > 0 else opened.pop()):
                yield TextSpan(token.markup, marks)
            marks = "".join(mark for mark in _MARKS.values() if mark in base_marks or mark in opened)
        elif token.type == "link_open":
            yield from _link(token, _up_to_link_end(stream), hosts, marks)
        elif token.type == "image":
            yield from _walk(token.children or [], (), marks)
            yield TextSpan(_target(token, "src"), marks)
        elif token.type == "code_inline":
            # Slack has no way to put a backtick inside code.
            yield TextSpan(token.content, marks if CODE in token.content else marks + CODE)
        else:
            yield TextSpan("\n" if token.tag == "br" else token.content, marks)
        previous = token.content


def _up_to_link_end(stream: Iterator[Token]) -> list[Token]:
    tokens, depth = [], 1
    for token in stream:
        depth += token.nesting if token.tag == "a" else 0
        if depth == 0:
            break
        tokens.append(token)
    return tokens


def _link(link: Token, inside: list[Token], hosts: Collection[str], marks: str) -> list[TextSpan]:
    url = str(link.attrs["href"])
    spans = list(_walk(inside, (), marks))
    label = "".join(span.text for span in spans).replace("\n", " ")
    is_bare = link.markup == "autolink" or label.strip() in ("", url)
    title = [TextSpan(_title(link), marks)]
    if not is_allowed(url, hosts):
        target = TextSpan(_dead(url) if is_bare else _target(link, "href"), marks)
        return [target, *title] if is_bare else [*spans, target]
    if is_bare:
        return [TextSpan(url, marks, url), *title]
    if len(_harmless(label)) > _MAX_LABEL:
        return [*spans, TextSpan(" ", marks), TextSpan(url, marks, url), *title]
    return [TextSpan(_harmless(label), marks, url), *title]


def _target(token: Token, attribute: str) -> str:
    return f" ({_dead(str(token.attrs[attribute]))}{_title(token)})"


def _title(token: Token) -> str:
    return f' "{token.attrs["title"]}"' if token.attrs.get("title") else ""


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


def lines(spans: Sequence[TextSpan]) -> Iterator[str]:
    """Write spans as lines. Formatting cannot cross a line's end, so each opens and closes its own."""
    line: list[TextSpan] = []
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


def _wrapped(spans: list[TextSpan]) -> Iterator[str]:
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


def _marked(span: TextSpan) -> str:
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
    """Split text into parts that fit once escaped, ending at a space where there is one."""
    start = 0
    while start < len(text):
        part = text[start : start + _TEXT_SIZE]
        while (needed := size(escape(part))) > _TEXT_SIZE:
            part = part[: len(part) * _TEXT_SIZE // needed]
        if start + len(part) < len(text):
            part = part[: part.rfind(" ") + 1] or part
        yield part
        start += len(part)
