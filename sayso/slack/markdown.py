"""Turns a model's Markdown answer into Slack messages: formatted, whole, and unable to ping or fetch."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from rich.cells import cell_len

from sayso.jsondata import JsonObject, clean_text
from sayso.slack import mrkdwn
from sayso.slack.blocks import mrkdwn_section, serialised_size

# Under Slack's limits, so that the caller can add a footer.
MAX_BLOCKS = 44
MAX_SIZE = 7_999

_INDENT = "    "
_RULE = "─" * 12
_MAX_PADDING_RATIO = 8


def to_messages(markdown: str, allowed_hosts: Collection[str] = ()) -> list[list[JsonObject]]:
    """Return the blocks of one message or more. A link is live only if its exact host is allowed."""
    hosts = {host.lower() for host in allowed_hosts}
    markdown = clean_text(markdown)
    tokens = parse(markdown)
    if tokens is None:
        pieces: Iterable[str] = mrkdwn.lines(mrkdwn.from_text(markdown, hosts))
    else:
        pieces = _Layout(hosts).pieces(tokens)
    texts = [text.strip("\n") for text in mrkdwn.pack(pieces, "\n", mrkdwn.SECTION_SIZE) if text.strip()]

    messages: list[list[JsonObject]] = [[]]
    for section in map(mrkdwn_section, texts or [""]):
        if len(messages[-1]) == MAX_BLOCKS or serialised_size([*messages[-1], section]) > MAX_SIZE:
            messages.append([])
        messages[-1].append(section)
    return messages


class _Layout:
    """Turns block tokens into lines and fences. Slack has no lists or headings, and one level of quote."""

    def __init__(self, hosts: Collection[str]) -> None:
        self._hosts = hosts
        self._quotes = 0
        self._items = 0
        self._bullets: list[str] = []  # of the items that are open but have no line yet
        self._marks = ""

    def pieces(self, tokens: Sequence[Token]) -> Iterator[str]:
        for index, token in enumerate(tokens):
            if index and token.nesting >= 0 and token.level == 0:
                yield ""
            yield from self._token(token)

    def _token(self, token: Token) -> Iterator[str]:
        match token.type:
            case "inline":
                content = mrkdwn.from_tokens(token.children or [], self._hosts, self._marks)
                yield from map(self._prefixed, mrkdwn.lines(content))
            case "fence" | "code_block":
                yield from self._code(code_in(token))
            case "table":
                yield from self._code(self._table(token))
            case "hr":
                yield self._prefixed(_RULE)
            case "heading_open" | "heading_close":
                self._marks = mrkdwn.BOLD if token.nesting > 0 else ""
            case "blockquote_open" | "blockquote_close":
                self._quotes += token.nesting
            case "list_item_open":
                self._items += 1
                self._bullets.append(token.info + token.markup if token.info else "•")
            case "list_item_close":
                yield from self._lone_bullets()
                self._items -= 1

    def _prefixed(self, line: str) -> str:
        indent = _INDENT * (self._items - len(self._bullets))
        bullets = "".join(f"{bullet} " for bullet in self._bullets)
        self._bullets.clear()
        return f"{'> ' if self._quotes else ''}{indent}{bullets}{line}"

    def _lone_bullets(self) -> list[str]:
        return [self._prefixed("").rstrip()] if self._bullets else []

    def _code(self, code: str) -> list[str]:
        return self._lone_bullets() + mrkdwn.fences(code, self._hosts)

    def _table(self, token: Token) -> str:
        rows = [[self._cell(cell) for cell in row] for row in token.meta["rows"]]
        widths = [0] * max(map(len, rows))
        for row in rows:
            widths[: len(row)] = map(max, widths, map(cell_len, row))
        # One huge cell would otherwise be paid for again in every row.
        if sum(widths) * len(rows) > _MAX_PADDING_RATIO * sum(len(cell) + 3 for row in rows for cell in row):
            widths = [1] * len(widths)
        rules = token.meta["rules"]
        lines = [" | ".join(_padded(row, widths, rules)).rstrip() for row in rows]
        return "\n".join([lines[0], "-+-".join("-" * width for width in widths), *lines[1:]])

    def _cell(self, markdown: str) -> str:
        """Return a cell's text. Code cannot hold a labelled link, so the address is written out."""
        texts = (
            f"{span.text} ({span.url})" if span.url and not span.url.endswith(span.text) else span.text
            for span in cell_spans(markdown, self._hosts)
        )
        return re.sub(r"\s", " ", "".join(texts))


def code_in(token: Token) -> str:
    """Return a code block's text. One word after its fence names a language. More is the author's text."""
    info = token.info.strip()
    return (f"{info}\n" if " " in info else "") + token.content.rstrip("\n")


def cell_spans(markdown: str, hosts: Collection[str]) -> list[mrkdwn.TextSpan]:
    """Parse one cell of a `table` token."""
    return mrkdwn.from_tokens(_PARSER.parseInline(markdown.replace("\\|", "|"))[0].children or [], hosts)


def _padded(row: list[str], widths: list[int], rules: list[str]) -> Iterator[str]:
    for cell, width, rule in zip_longest(row, widths[: len(row)], rules[: len(row)]):
        padding = " " * (width - cell_len(cell))
        is_right_aligned = rule and rule.endswith(":") and not rule.startswith(":")
        yield padding + cell if is_right_aligned else cell + padding


_MAX_NESTING = 20
# Each bracket costs the parser a look ahead. No real answer has this many that open no link.
_MAX_STRAY_BRACKETS = 2_000

_CELL_BORDER = re.compile(r"(?<!\\)\|")
_COLUMN_RULE = re.compile(r":?-+:?")
_CLOSED_BRACKETS = re.compile(r"\[[^\[\]]*\]")


def parse(markdown: str) -> list[Token] | None:
    """Return the block tokens, or None for text so tangled that it is better shown as written."""
    if _CLOSED_BRACKETS.sub("", markdown).count("[") > _MAX_STRAY_BRACKETS:
        return None
    tokens = _PARSER.parse(markdown)
    # At its nesting limit the parser silently skips the rest of the block.
    return None if any(token.level >= _MAX_NESTING - 1 for token in tokens) else tokens


def _table_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a table into one `table` token, with its rows in `meta`.

    The stock rule drops the cells beyond the header's count, and invents missing ones by the thousand.
    """

    def cells(line: int) -> list[str]:
        if line >= end or state.sCount[line] < state.blkIndent:
            return []
        row = state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip()
        if "|" not in row:
            return []
        return [cell.strip() for cell in _CELL_BORDER.split(re.sub(r"^\||(?<!\\)\|$", "", row))]

    head, rules = cells(start), cells(start + 1)
    if not head or len(head) != len(rules) or not all(map(_COLUMN_RULE.fullmatch, rules)):
        return False
    if not silent:
        rows = [head]
        state.line = start + 2
        while row := cells(state.line):
            rows.append(row)
            state.line += 1
        state.push("table", "table", 0).meta = {"rows": rows, "rules": rules}
    return True


# Without references, a link's definition stays in view, and one long URL cannot be repeated cheaply.
_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_NESTING})
_PARSER.enable(["strikethrough", "table"]).disable("reference")
_PARSER.block.ruler.at("table", _table_rule, {"alt": ["paragraph"]})
