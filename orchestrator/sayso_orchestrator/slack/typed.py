"""What a person typed, recovered from Slack's markup."""

import html
import re
from collections.abc import Collection

_PERSON = re.compile(r"<@([A-Z0-9_]+)(?:\|[^<>]*)?>")
_LEADING_PERSON = re.compile(rf"\A\s*{_PERSON.pattern}[\s:,]*")
_MANY_PEOPLE = re.compile(r"<!(?:here|channel|everyone|subteam)\b")
_LINK = re.compile(r"<(?:mailto:|tel:)?([^<>|@#!][^<>|]*)(?:\|([^<>]*))?>")


def mentioned(text: str) -> list[str]:
    return _PERSON.findall(text)


def mentions_anyone(text: str) -> bool:
    return bool(_PERSON.search(text) or _MANY_PEOPLE.search(text))


def as_typed(text: str, bot_users: Collection[str] = ()) -> str:
    """Without the mentions of the bot."""

    def drop_bot(mention: re.Match[str]) -> str:
        return "" if mention[1] in bot_users else mention[0]

    def unlink(link: re.Match[str]) -> str:
        target, label = link[1], link[2]
        return label if label and target.endswith(label) else f"{label} ({target})" if label else target

    text = _LINK.sub(unlink, _PERSON.sub(drop_bot, _LEADING_PERSON.sub(drop_bot, text)))
    return re.sub("&(?:amp|lt|gt);", lambda entity: html.unescape(entity[0]), text).strip()
