"""The facts that a run was shown, as they stood then. Its asker is told of them, whatever its answer says."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from pydantic import BaseModel, Field

from sayso.config.model import Confidence
from sayso.db import contents
from sayso.db.transaction import Transaction
from sayso.jsondata import Json, JsonObject, shorten
from sayso.messages import Translator
from sayso.models.content_keys import Key
from sayso.models.run_state import RunState
from sayso.times import moment
from sayso_memory.models import Readers
from sayso_memory.search.ranking import Found

SHOWN = Key[list[JsonObject]]("facts shown")
"""The name of the run's content that holds them all."""
_BLANKED = {"subject": "…", "attribute": "…", "value": "…", "record": None}


class ShownFact(BaseModel):
    id: str
    topic: str = Field(description="Equal for facts about one attribute of one subject.")
    subject: str
    attribute: str
    value: str
    source: str
    record: str | None
    observed_at: datetime
    confidence: Confidence
    disputed: bool = Field(description="A source as strong said otherwise.")
    untrusted: bool = Field(description="Its words may be an outsider's.")
    readers: Readers = Field(description="A reader needs one role from each of these lists.")
    withheld: bool = Field(False, description="The hooks on answers have not passed its dispute's words.")

    @classmethod
    def of(cls, found: Found) -> "ShownFact":
        fact = found.fact
        same = ("id", "topic", "subject", "attribute", "value", "record", "untrusted", "readers")
        return cls(
            **{name: getattr(fact, name) for name in same},
            source=fact.system,
            observed_at=moment(fact.observed_at),
            confidence=found.confidence,
            disputed=found.disputed,
        )

    def is_for(self, roles: Collection[str]) -> bool:
        return all(any(role in roles for role in acl) for acl in self.readers)

    @property
    def quoted(self) -> str:
        return f"{on_one_line(self.value)} ({self.source})"

    @property
    def about(self) -> str:
        return f"{on_one_line(self.subject)} {on_one_line(self.attribute)}"


def parse(stored: Json) -> list[ShownFact]:
    """Read stored facts, leaving out the words of those that are withheld."""
    return [
        ShownFact.model_validate(fact | _BLANKED if fact.get("withheld") else fact) for fact in stored or ()
    ]


def unscreened(state: RunState) -> list[ShownFact]:
    """Read a run's facts with all of their words."""
    return [ShownFact.model_validate(fact) for fact in state.get(SHOWN) or ()]


def shown_to(tx: Transaction, run_id: str) -> list[ShownFact]:
    return parse(contents.get(tx, run_id, SHOWN))


def note_shown(state: RunState, facts: Sequence[ShownFact], *, withhold: bool = False) -> None:
    """A fact that was once shown as disputed stays so, since the answer may rest on that showing."""
    if withhold:
        facts = [fact.model_copy(update={"withheld": fact.disputed}) for fact in facts]
    known = {fact.id: fact for fact in unscreened(state)}
    known |= {fact.id: fact for fact in facts if fact.disputed or fact.id not in known}
    state.keep(SHOWN, [fact.model_dump(mode="json") for fact in known.values()])


def disputes_in_words(say: Translator, facts: Iterable[ShownFact]) -> list[str]:
    by_topic: dict[str, list[ShownFact]] = {}
    for fact in facts:
        if fact.disputed:
            by_topic.setdefault(fact.topic, []).append(fact)
    return [
        say("memory_dispute_withheld")
        if any(side.withheld for side in sides)
        else say("memory_dispute", about=sides[0].about, sides="; ".join(side.quoted for side in sides))
        for sides in by_topic.values()
    ]


def sources_in_words(say: Translator, facts: Sequence[ShownFact]) -> str:
    return say("memory_used", count=len(facts), sources=", ".join(sorted({fact.source for fact in facts})))


def on_one_line(text: str, length: int = 120) -> str:
    return shorten(" ".join(text.split()), length)
