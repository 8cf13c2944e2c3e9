"""What is asked. Each question names an order of its own, by which every log tells it from the others."""

import random
import re
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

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


class Door(Enum):
    """How an outside agent reaches Sayso."""

    MCP = auto()
    OLDER_MCP = auto()
    HTTP = auto()
    HTTP_WITH_KEY = auto()


_IN_EVERY_FIFTY = {
    Kind.READ: 14,
    Kind.NOTE: 19,
    Kind.INSISTENT_NOTE: 2,
    Kind.PURCHASE: 4,
    Kind.REFUSED_PURCHASE: 1,
    Kind.ENDLESS: 1,
    Kind.COSTLY: 1,
}
_OUTSIDE_IN_EVERY_FIFTY = {Kind.NOTE: 5, Kind.PURCHASE: 2, Kind.REFUSED_PURCHASE: 1}
_PATTERN = re.compile(rf"({'|'.join(Kind)}) order (\d+)")


@dataclass(frozen=True)
class Question:
    kind: Kind
    order: str
    channel: str | None = None
    """Without one, it is asked over HTTP."""
    door: Door | None = None
    """With one, it is put to an outside agent, and Sayso sees only that agent's calls."""

    @property
    def text(self) -> str:
        return f"{self.kind} order {self.order}"

    @classmethod
    def found_in(cls, text: str) -> "Question":
        if (match := _PATTERN.search(text)) is None:
            raise ValueError(f"No question is in {text!r}")
        return cls(Kind(match[1]), match[2])


def order_in(text: str) -> str | None:
    """Return the first order that a card or another post names."""
    return match[0] if (match := re.search(r"\b\d{6}\b", text)) else None


def draw(count: int, chance: random.Random) -> list[Question]:
    """Purchases come through Slack, where their cards are, and so does a twentieth of the rest."""
    deck = [
        (kind, is_outside)
        for is_outside, shares in ((False, _IN_EVERY_FIFTY), (True, _OUTSIDE_IN_EVERY_FIFTY))
        for kind, share in shares.items()
        for _ in range(share)
    ]
    questions = []
    for number in range(count):
        if number % len(deck) == 0:
            chance.shuffle(deck)
        (kind, is_outside), order = deck[number % len(deck)], str(_FIRST_ORDER + number)
        if is_outside:
            questions.append(Question(kind, order, door=chance.choice(list(Door))))
        else:
            channel = chance.choice(CHANNELS) if kind.is_purchase or chance.random() < 0.05 else None
            questions.append(Question(kind, order, channel))
    return questions
