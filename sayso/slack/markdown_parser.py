"""Markdown parsed so that no text is dropped and no input takes long."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

_MAX_NESTING = 20
# Each bracket costs the parser a look ahead. No real answer has this many that open no link.
_MAX_STRAY_BRACKETS = 2_000

_CELL_BORDER = re.compile(r"(?<!\\)\|")
_COLUMN_RULE = re.compile(r":?-+:?")
_CLOSED_BRACKETS = re.compile(r"\[[^\[\]]*\]")


def parse(markdown: str) -> list[Token] | None:
    """The block tokens, or None for text so tangled that it is better shown as it was written."""
    if _CLOSED_BRACKETS.sub("", markdown).count("[") > _MAX_STRAY_BRACKETS:
        return None
    tokens = _PARSER.parse(markdown)
    # At its nesting limit the parser silently skips the rest of the block.
    return None if any(token.level >= _MAX_NESTING - 1 for token in tokens) else tokens


def parse_inline(markdown: str) -> list[Token]:
    return _PARSER.parseInline(markdown)[0].children or []


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """One `table` token, with its rows in `meta`.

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
_PARSER.block.ruler.at("table", _table, {"alt": ["paragraph"]})
