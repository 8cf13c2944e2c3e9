"""What is asked. Each question names an order of its own, by which every log tells it from the others."""

import random
import re
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

_FIRST_ORDER = 100_000
# Slack takes one post a second in each channel.
CHANNELS = [f"C{number}" for number in range(100, 200)]
LINES = ("91", "92", "93", "94")
"""Each has a schedule that ticks once a minute."""
_ORDERS_TO_A_USUAL_PART = 200


class Kind(StrEnum):
    """Its value is how the question begins."""

    READ = "Why is it still open:"
    NOTE = "Add a note to"
    INSISTENT_NOTE = "Make quite sure of a note on"
    PURCHASE = "Buy the part for"
    REFUSED_PURCHASE = "Buy the dearest part for"
    LARGE_PURCHASE = "Buy the large part for"
    THREE_PURCHASES = "Buy three parts for"
    USUAL_PURCHASE = "Buy the usual part for"
    ROUNDS = "Do the rounds of"
    ENDLESS = "Read all that there is on"
    COSTLY = "Think as hard as you can about"

    @property
    def is_purchase(self) -> bool:
        return self.startswith("Buy")


class Door(Enum):
    """How an outside agent reaches Sayso."""

    MCP = auto()
    OLDER_MCP = auto()
    HTTP = auto()
    HTTP_WITH_KEY = auto()


_IN_EVERY_FIFTY = {
    Kind.READ: 12,
    Kind.NOTE: 17,
    Kind.INSISTENT_NOTE: 2,
    Kind.PURCHASE: 3,
    Kind.REFUSED_PURCHASE: 1,
    Kind.LARGE_PURCHASE: 1,
    Kind.THREE_PURCHASES: 1,
    Kind.USUAL_PURCHASE: 3,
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

    @property
    def parts(self) -> list[str]:
        """What a purchase buys. Orders that are near each other share their usual part, and so its grants."""
        return {
            Kind.LARGE_PURCHASE: [f"L-{self.order}"],
            Kind.THREE_PURCHASES: [f"P-{self.order}-{letter}" for letter in "abc"],
            Kind.USUAL_PURCHASE: [f"U-{int(self.order) // _ORDERS_TO_A_USUAL_PART}"],
        }.get(self.kind, [f"P-{self.order}"])

    @classmethod
    def found_in(cls, text: str) -> "Question":
        if (match := _PATTERN.search(text)) is None:
            raise ValueError(f"No question is in {text!r}")
        return cls(Kind(match[1]), match[2])


def order_in(text: str) -> str | None:
    """Return the first order that a card or another post names."""
    return match[0] if (match := re.search(r"\b\d{6}\b", text)) else None


def order_of_tick(line: str, seconds: float) -> str:
    """Name the order on which a line's schedule writes its note in that minute."""
    return f"{line}{int(seconds) // 60 % 10_000:04}"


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
