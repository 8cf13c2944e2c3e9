"""Where a call's targets came from, in an approver's words."""

import re

from pydantic import BaseModel, Field

from sayso.jsondata import Json, JsonObject
from sayso.messages import Translator

_ID_ENDING = re.compile(r"_id\Z")
_VOWEL_SOUND = re.compile(r"(?i)[aeio]|u(?!se|ni|r[il])|hour")


class OriginView(BaseModel):
    path: str
    value: str
    vouched: bool
    words: str = Field(description="Where the value came from.")


def origins_of(say: Translator, stored: Json) -> list[OriginView]:
    return [OriginView(**each, words=_words(say, each)) for each in stored or ()]


def origins_left_out(stored: Json) -> int:
    """Count the call's targets whose origins were not stored."""
    return max((origin.get("total", len(stored)) - len(stored) for origin in stored or ()), default=0)


def _words(say: Translator, origin: JsonObject) -> str:
    words: str
    if origin["how"] is not None:
        words = say(f"origin_{origin['how']}", tool=origin["tool"])
        return words if origin["vouched"] else say("origin_not_enough", words=words)
    places = ", ".join(
        f"{place['tool']} ({place['arguments']})".removesuffix(" ()") for place in origin["seen_in"]
    )
    if more := origin.get("seen_in_more"):
        places = say("origin_more_places", places=places, count=more)
    if kind := origin.get("typed_not_as"):
        noun = _ID_ENDING.sub("", kind).replace("_", " ")
        words = say("origin_not_as_an" if _VOWEL_SOUND.match(noun) else "origin_not_as_a", kind=noun)
        return say("origin_also_in", words=words, places=places) if places else words
    return say("origin_only_in", places=places) if places else say("origin_nowhere")
