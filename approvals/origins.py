"""Where a call's targets came from, in an approver's words."""

from pydantic import BaseModel, Field

from sayso.jsondata import Json, JsonObject
from sayso.messages import Voice


class OriginView(BaseModel):
    path: str
    value: str
    vouched: bool
    words: str = Field(description="Where the value came from.")


def origins_of(say: Voice, stored: Json) -> list[OriginView]:
    return [OriginView(**each, words=_words(say, each)) for each in stored or ()]


def _words(say: Voice, origin: JsonObject) -> str:
    if origin["how"] is not None:
        words: str = say(f"origin_{origin['how']}", tool=origin["tool"])
        return words if origin["vouched"] else say("origin_not_enough", words=words)
    places = [f"{each['tool']} ({each['arguments']})".removesuffix(" ()") for each in origin["seen_in"]]
    return say("origin_only_in", places=", ".join(places)) if places else say("origin_nowhere")
