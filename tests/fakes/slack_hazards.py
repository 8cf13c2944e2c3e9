"""What Slack accepts, but would ping, link or fetch on seeing.

Mentioning one person is how the bot addresses them, so that is no hazard: see `Message.mentions`.
"""

import re

from tests.fakes.slack_limits import nodes

_TOKEN = re.compile(r"<([^<>]*)>")
_HARMLESS_TOKEN = re.compile(r"@[UW]\w+|#[CGD]\w+(\|.*)?|!date\^\d+\^[^^|]+\|.+")
_UNESCAPED = re.compile(r"<|&(?!amp;|lt;|gt;)")
_BROADCAST = re.compile(r"(?<!\w)@(here|channel|everyone)\b")
_BARE_ADDRESS = re.compile(r"(?i)(?:\b[a-z][a-z0-9+.-]{0,20}://|\bwww\.)[^\s<>]+")
_WEB_HOST = re.compile(r"(?i)(?:https?://|(?=www\.))([a-z0-9.-]*[a-z0-9])(?::\d+)?(?:[/?#|]|[^\w@\\]*$)")


def message_hazards(text, blocks, allowed_hosts):
    yield from _markup_hazards(text, allowed_hosts)
    unlinked = _TOKEN.sub(" ", text)
    for address in _BARE_ADDRESS.findall(unlinked):
        yield from _link_hazards(address, allowed_hosts)
    if broadcast := _BROADCAST.search(unlinked):
        yield f"{broadcast[0]} in top-level text, which has no verbatim"
    yield from block_hazards(blocks, allowed_hosts)


def block_hazards(blocks, allowed_hosts):
    for node in nodes(blocks):
        kind = node.get("type")
        if kind == "mrkdwn":
            if node.get("verbatim") is not True:
                yield f"mrkdwn without verbatim: {node['text'][:80]!r}"
            yield from _markup_hazards(node["text"], allowed_hosts)
        elif kind == "markdown":
            yield "a markdown block, which has no verbatim"
        elif kind in ("broadcast", "usergroup"):
            yield f"a {kind} element would ping"
        for key in node.keys() & {"image_url", "thumbnail_url", "video_url"}:
            yield f"{node[key]} would be fetched"
        if "url" in node:
            yield from _link_hazards(node["url"], allowed_hosts)


def mentioned_users(text, blocks):
    markup = [text, *(node["text"] for node in nodes(blocks) if node.get("type") == "mrkdwn")]
    return set(re.findall(r"<@(\w+)[|>]", "\n".join(markup)))


def _markup_hazards(markup, allowed_hosts):
    for token in _TOKEN.findall(markup):
        if _HARMLESS_TOKEN.fullmatch(token):
            continue
        if token.startswith(("!", "@")):
            yield f"<{token}> would ping"
        else:
            yield from _link_hazards(token, allowed_hosts)
    if special := _UNESCAPED.search(_TOKEN.sub(" ", markup)):
        yield f"unescaped {special[0]} in {markup[:80]!r}"


def _link_hazards(address, allowed_hosts):
    host = _WEB_HOST.match(address)
    if host is None or host[1].lower() not in allowed_hosts:
        yield f"live link to {address[:80]!r}"
