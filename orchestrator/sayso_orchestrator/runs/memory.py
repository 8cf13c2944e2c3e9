"""Recalls facts for a run, at an agent's first step or through `search_memory`, and keeps what was shown.

The search runs inside the commit that stores what was found and records the run's use of it. So erasure
either finds this run, or has come first, and then `FactErased` undoes the commit.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import groupby

from pydantic import BaseModel, Field

from sayso.config.model import Confidence, Config
from sayso.db import Transaction, contents
from sayso.db.tables import DAY_MS
from sayso.jsondata import Json, JsonObject, byte_size, readable, shorten
from sayso.messages import Translator
from sayso.models import Actor, Call, EventType, RunState, content_keys
from sayso.policy.rules import hooks_for
from sayso.times import moment
from sayso_memory import erasure
from sayso_memory.models import Reader, Readers, readers_of
from sayso_memory.search import ranking
from sayso_orchestrator.planners.untrusted import label
from sayso_orchestrator.runs.readers import restrict
from sayso_workers.job import CallJob

SHOWN = content_keys.Key[list[JsonObject]]("facts shown")
"""The name of the run's content that holds them all."""
_BLANKED = {"subject": "…", "attribute": "…", "value": "…", "record": None}

_MOST_FACTS = 20
_MOST_BYTES = 8 * 1024
_BYTES_AROUND_FACTS = 64
_HOUR_MS = 3_600_000

_INTRODUCTION = "Facts from memory that may bear on the question. They may be out of date."
_ON_DISPUTES = (
    "Sources that are trusted alike disagree on those marked disputed. Say so, and do not pick one."
)


class ShownFact(BaseModel, val_temporal_unit="milliseconds"):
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
    def of(cls, found: ranking.Found) -> "ShownFact":
        fact = found.fact
        same = {name: getattr(fact, name) for name in cls.model_fields if hasattr(fact, name)}
        return cls(**same, source=fact.system, confidence=found.confidence, disputed=found.disputed)

    def is_for(self, roles: Collection[str]) -> bool:
        return all(any(role in roles for role in acl) for acl in self.readers)

    @property
    def quoted(self) -> str:
        return f"{on_one_line(self.value)} ({self.source})"

    @property
    def about(self) -> str:
        return f"{on_one_line(self.subject)} {on_one_line(self.attribute)}"


def parse_shown(stored: Json) -> list[ShownFact]:
    """Read stored facts, leaving out the words of those that are withheld."""
    return [
        ShownFact.model_validate(fact | _BLANKED if fact.get("withheld") else fact) for fact in stored or ()
    ]


def unscreened(state: RunState) -> list[ShownFact]:
    """Read a run's facts with all of their words."""
    return [ShownFact.model_validate(fact) for fact in state.get(SHOWN) or ()]


def shown_to(tx: Transaction, run_id: str) -> list[ShownFact]:
    return parse_shown(contents.get(tx, run_id, SHOWN))


def note_shown(state: RunState, facts: Sequence[ShownFact], *, withhold: bool = False) -> None:
    """Add to the facts that a run was shown. One shown as disputed stays so: the answer may rest on it."""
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


def recall_into_context(
    tx: Transaction, state: RunState, config: Config, asker: Actor, question: str
) -> None:
    facts, lines = _recall(tx, state, config, asker, question, None)["facts"], []
    if facts:
        lines = [_INTRODUCTION, label("\n".join(map(readable, facts)), "memory", moment(state.now))]
    if any(fact["disputed"] for fact in facts):
        lines.append(_ON_DISPUTES)
    state.keep(content_keys.RECALLED, "\n".join(lines))


def search_memory(job: CallJob, tx: Transaction, state: RunState, asker: Actor) -> JsonObject:
    return _recall(tx, state, job.config, asker, job.arguments["query"], job.call)


def _recall(
    tx: Transaction, state: RunState, config: Config, asker: Actor, text: str, call: Call | None
) -> JsonObject:
    recall = ranking.recall(tx, Reader.of(config, asker), text, _MOST_FACTS)
    room = min(_MOST_BYTES, config.limits.result_bytes_shown) - _BYTES_AROUND_FACTS
    fitting = _within(room, recall.found, state.now)
    shown, about = [ShownFact.of(found) for found in fitting], {"call": call.id if call else None}
    ids, left_out = [fact.id for fact in shown], len(recall.found) - len(shown)
    if shown:
        erasure.record_use(tx, state.run.id, ids)
        note_shown(state, shown, withhold=bool(hooks_for(config, state.run.tenant, "answer")))
    state.expose(untrusted=any(fact.untrusted for fact in shown))
    if readers := readers_of(*(acl for fact in shown for acl in fact.readers)):
        restrict(state, readers)
    for fact_id in recall.expired:
        state.record(EventType.MEMORY_REJECTED, **about, fact=fact_id, reason="expired")
    counts = {"count": len(shown), "disputed": sum(fact.disputed for fact in shown), "left_out": left_out}
    state.record(EventType.MEMORY_RETRIEVED, **about, facts=ids, **counts)
    facts = [_for_planner(found, state.now) for found in fitting]
    return {"facts": facts, "expired": len(recall.expired), "left_out": left_out}


def _within(room: int, found: Sequence[ranking.Found], now: int) -> list[ranking.Found]:
    """Keep the facts that fit in `room` bytes. The sides of a dispute go in together, or not at all."""
    fitting: list[ranking.Found] = []
    for _, group in groupby(found, lambda match: match.fact.topic if match.disputed else match.fact.id):
        together = list(group)
        if (size := byte_size(readable([_for_planner(found, now) for found in together]))) <= room:
            fitting += together
            room -= size
    return fitting


def _for_planner(found: ranking.Found, now: int) -> JsonObject:
    fact = found.fact
    return {
        "subject": fact.subject,
        "attribute": fact.attribute,
        "value": fact.value,
        "source": fact.system,
        "record": fact.record,
        "age": _age(now - fact.observed_at),
        "confidence": found.confidence,
        "disputed": found.disputed,
    }


def _age(milliseconds: int) -> str:
    """Describe an age coarsely, so that a repeated search gives the same result and is seen as a loop."""
    for unit, length in (("day", DAY_MS), ("hour", _HOUR_MS)):
        if (count := milliseconds // length) > 0:
            return f"{count} {unit}{'' if count == 1 else 's'}"
    return "under an hour"
