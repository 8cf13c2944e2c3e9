"""Renders an answer's Markdown as HTML that can run nothing, fetch nothing and link only to allowed hosts.

The parser and the rule for links are those of Slack's answers, so the two show the same links.
"""

from collections.abc import Collection, Iterable
from itertools import zip_longest

import regex
from markdown_it.token import Token
from markupsafe import Markup, escape

from sayso.slack import mrkdwn
from sayso.slack.blocks import visible
from sayso.slack.markdown import cell_spans, code_in, parse

_MARKS = {mrkdwn.BOLD: "strong", mrkdwn.ITALIC: "em", mrkdwn.STRIKE: "s", mrkdwn.CODE: "code"}
# An answer's heading must not pass for one of the page's own.
_BLOCKS = {"p": "p", "ul": "ul", "ol": "ol", "li": "li", "blockquote": "blockquote"} | {
    f"h{level}": "h3" for level in range(1, 7)
}
# What only styles or joins an emoji, and what keeps Slack from acting on `@here`.
_DECORATION = regex.compile(r"(?<=\p{Extended_Pictographic})(?:\ufe0f\u200d?|\u200d)|(?<=@)\u2060")
_PLAIN_SPACES = str.maketrans({"\t": "    ", "\u00a0": " ", "\u202f": " "})


def to_html(markdown: str, allowed_hosts: Collection[str] = ()) -> Markup:
    """A link is live only if its exact host is allowed. Any other link, and any image, is written out."""
    hosts = {host.lower() for host in allowed_hosts}
    if (tokens := parse(markdown)) is None:
        return Markup("<p>{}</p>").format(_inline(mrkdwn.from_text(markdown, hosts)))
    return Markup().join(_block(token, hosts) for token in tokens)


def _block(token: Token, hosts: Collection[str]) -> Markup:
    match token.type:
        case "inline":
            return _inline(mrkdwn.from_tokens(token.children or [], hosts))
        case "fence" | "code_block":
            return Markup("<pre>{}</pre>").format(_text(code_in(token)))
        case "table":
            return _table(token.meta["rows"], token.meta["rules"], hosts)
        case "hr":
            return Markup("<hr>")
        case "ordered_list_open":
            return Markup('<ol start="{}">').format(token.attrs.get("start", 1))
    if token.hidden:
        return Markup()
    return (Markup("<{}>") if token.nesting > 0 else Markup("</{}>")).format(_BLOCKS[token.tag])


def _table(rows: list[list[str]], rules: list[str], hosts: Collection[str]) -> Markup:
    classes = ["figure" if rule.endswith(":") and not rule.startswith(":") else "" for rule in rules]

    def row(tag: str, cells: list[str]) -> Markup:
        return Markup("<tr>{}</tr>").format(
            Markup().join(
                Markup('<{0} class="{1}">{2}</{0}>').format(tag, kind, _inline(cell_spans(cell, hosts)))
                for cell, kind in zip_longest(cells, classes[: len(cells)], fillvalue="")
            )
        )

    return Markup(
        '<div class="scrolling" tabindex="0"><table><thead>{}</thead><tbody>{}</tbody></table></div>'
    ).format(row("th", rows[0]), Markup().join(row("td", cells) for cells in rows[1:]))


def _inline(spans: Iterable[mrkdwn.TextSpan]) -> Markup:
    return Markup().join(map(_span, spans))


def _span(span: mrkdwn.TextSpan) -> Markup:
    html = _text(span.text)
    if span.url:
        html = Markup('<a href="{0}" title="{0}" rel="noopener noreferrer">{1}</a>').format(span.url, html)
    for mark in reversed(span.marks):
        html = Markup("<{0}>{1}</{0}>").format(_MARKS[mark], html)
    return html


def _text(text: str) -> Markup:
    return escape(visible(_DECORATION.sub("", text).translate(_PLAIN_SPACES)))
