"""Inline Markdown as runs of text in one style. This is where it is decided which links are live."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from markdown_it.token import Token

from sayso.slack.blocks import defang

BOLD, ITALIC, STRIKE, CODE = "*", "_", "~", "`"
_MARKS = {"strong": BOLD, "em": ITALIC, "s": STRIKE}

# A live link cannot be split, so it has to fit a section however its characters are escaped.
_MAX_URL = 1_000
_MAX_LABEL = 100

_BARE_URL = re.compile(r"(?:https?://|\bwww\.)[^\s<>\"`|]*[^\s<>\"`|.,;:!?')\]*_~]", re.IGNORECASE)
# Narrow on purpose: with a user name or a backslash in it, parsers disagree on which host a URL names.
_PLAIN_URL = re.compile(r"(?ai)https?://(?P<host>[a-z0-9.-]+)(?::\d+)?(?:[/?#][\w.~:/?#@!$&'()*+,;=%-]*)?")


class Span(NamedTuple):
    text: str
    marks: str = ""  # Slack's formatting characters, outermost first
    url: str = ""  # set only on a live link


def is_allowed(url: str, hosts: Collection[str]) -> bool:
    match = _PLAIN_URL.fullmatch(url)
    return match is not None and match["host"].lower() in hosts and len(url) + 4 * url.count("&") <= _MAX_URL


def from_tokens(tokens: Sequence[Token], hosts: Collection[str], marks: str = "") -> list[Span]:
    # Neighbours are joined first, so that an address written in pieces is still seen as one.
    pieces = (span for span in _walk(tokens, hosts, marks) if span.text)
    spans: list[Span] = []
    for (style, url), group in groupby(pieces, lambda span: (span.marks, span.url)):
        alike = list(group)
        spans += alike if url else from_text("".join(span.text for span in alike), hosts, style)
    return spans


def from_text(text: str, hosts: Collection[str], marks: str = "") -> list[Span]:
    """Bare addresses become links if their host is allowed, and are respelled if not."""
    spans, done = [], 0
    for match in _BARE_URL.finditer(text):
        url = f"https://{match[0]}" if match[0][0] in "wW" else match[0]
        if is_allowed(url, hosts):
            spans += [Span(_harmless(text[done : match.start()]), marks), Span(match[0], marks, url)]
            done = match.end()
    spans.append(Span(_harmless(text[done:]), marks))
    return [span for span in spans if span.text]


def _walk(tokens: Sequence[Token], hosts: Collection[str], base_marks: str) -> Iterator[Span]:
    opened: list[str] = []
    marks, previous = base_marks, ""
    stream = iter(tokens)
    for token in stream:
        if token.tag in _MARKS:
            if token.nesting > 0:
                # In 2*3*4 the stars multiply.
                opened.append("" if token.markup[0] == "*" and previous[-1:].isdigit() else _MARKS[token.tag])
            if not (opened[-1] if token.nesting > 0 else opened.pop()):
                yield Span(token.markup, marks)
            marks = "".join(mark for mark in _MARKS.values() if mark in base_marks or mark in opened)
        elif token.type == "link_open":
            yield from _link(token, _up_to_link_end(stream), hosts, marks)
        elif token.type == "image":
            yield from _walk(token.children or [], (), marks)
            yield Span(_target(token, "src"), marks)
        elif token.type == "code_inline":
            # Slack has no way to put a backtick inside code.
            yield Span(token.content, marks if CODE in token.content else marks + CODE)
        else:
            yield Span("\n" if token.tag == "br" else token.content, marks)
        previous = token.content


def _up_to_link_end(stream: Iterator[Token]) -> list[Token]:
    tokens, depth = [], 1
    for token in stream:
        depth += token.nesting if token.tag == "a" else 0
        if depth == 0:
            break
        tokens.append(token)
    return tokens


def _link(link: Token, inside: list[Token], hosts: Collection[str], marks: str) -> list[Span]:
    url = str(link.attrs["href"])
    spans = list(_walk(inside, (), marks))
    label = "".join(span.text for span in spans).replace("\n", " ")
    is_bare = link.markup == "autolink" or label.strip() in ("", url)
    title = [Span(_title(link), marks)]
    if not is_allowed(url, hosts):
        return [Span(_dead(url), marks), *title] if is_bare else [*spans, Span(_target(link, "href"), marks)]
    if is_bare:
        return [Span(url, marks, url), *title]
    if len(_harmless(label)) > _MAX_LABEL:
        return [*spans, Span(" ", marks), Span(url, marks, url), *title]
    return [Span(_harmless(label), marks, url), *title]


def _target(token: Token, attribute: str) -> str:
    return f" ({_dead(str(token.attrs[attribute]))}{_title(token)})"


def _title(token: Token) -> str:
    return f' "{token.attrs["title"]}"' if token.attrs.get("title") else ""


def _dead(address: str) -> str:
    return defang(address, bare_domains=True)


def _harmless(text: str) -> str:
    return defang(text, bare_domains=False)
