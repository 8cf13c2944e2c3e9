"""What is asked. Each question names an order of its own, by which every log tells it from the others."""

import random
import re
from dataclasses import dataclass
from enum import StrEnum

_FIRST_ORDER = 100_000
# Slack takes one post a second in each channel.
CHANNELS = [f"C{number}" for number in range(100, 200)]


class Kind(StrEnum):
    """Its value is how the question begins."""

    READ = "Why is it still open:"
    NOTE = "Add a note to"
    INSISTENT_NOTE = "Make quite sure of a note on"
    PURCHASE = "Buy the part for"
    REFUSED_PURCHASE = "Buy the dearest part for"
    ENDLESS = "Read all that there is on"
    COSTLY = "Think as hard as you can about"

    @property
    def is_purchase(self) -> bool:
        return self in (Kind.PURCHASE, Kind.REFUSED_PURCHASE)


_IN_EVERY_FIFTY = {
    Kind.READ: 18,
    Kind.NOTE: 23,
    Kind.INSISTENT_NOTE: 2,
    Kind.PURCHASE: 4,
    Kind.REFUSED_PURCHASE: 1,
    Kind.ENDLESS: 1,
    Kind.COSTLY: 1,
}
_PATTERN = re.compile(rf"({'|'.join(Kind)}) order (\d+)")


@dataclass(frozen=True)
class Question:
    kind: Kind
    order: str
    channel: str | None = None
    """Without one, it is asked over HTTP."""

    @property
    def text(self) -> str:
        return f"{self.kind} order {self.order}"

    @classmethod
    def found_in(cls, text: str) -> "Question":
        if (match := _PATTERN.search(text)) is None:
            raise ValueError(f"No question is in {text!r}")
        return cls(Kind(match[1]), match[2])


def draw(count: int, chance: random.Random) -> list[Question]:
    """Purchases come through Slack, where their cards are, and so does a twentieth of the rest."""
    deck = [kind for kind, share in _IN_EVERY_FIFTY.items() for _ in range(share)]
    questions = []
    for number in range(count):
        if number % len(deck) == 0:
            chance.shuffle(deck)
        kind = deck[number % len(deck)]
        channel = chance.choice(CHANNELS) if kind.is_purchase or chance.random() < 0.05 else None
        questions.append(Question(kind, str(_FIRST_ORDER + number), channel))
    return questions
