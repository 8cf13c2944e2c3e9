"""Those who decide on Slack cards: a buyer, and after the buyer a controller, for a large purchase."""

import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks.chaos.questions import Kind, Question
from benchmarks.chaos.world import BUYER, CONTROLLER, CONTROLLERS_CHANNEL

BUTTONS = {"approve", "approve_all"}
"""A post with one of these is a card that waits."""
GRANTED_TIMES = 2


@dataclass(frozen=True)
class Click:
    """An approval, from when its button was first pressed."""

    at: float
    card: str
    by: str = BUYER
    left_out: str | None = None
    """The part that was rejected, on a card that several calls share."""
    grants: int = 0
    """How many more of the same part it allows."""


class Approvers:
    def __init__(self, slack: Any) -> None:
        self.clicks: dict[str, list[Click]] = defaultdict(list)
        """By order."""
        self._slack = slack

    def decide(self, question: Question, card: Any) -> Callable[[], int]:
        """Note the decision. Return what tells Sayso of it, which may be done any number of times."""
        if question.kind is Kind.REFUSED_PURCHASE:
            return partial(self._through_form, card, "reject", lambda _: {})
        click = partial(Click, time.time(), card.block_text)
        clicks = self.clicks[question.order]
        if question.kind is Kind.USUAL_PURCHASE and "grant" in card.action_ids:
            clicks.append(click(grants=GRANTED_TIMES))
            return partial(self._through_form, card, "grant", lambda _: {"grant_times": str(GRANTED_TIMES)})
        if "leave_out" in card.action_ids and int(question.order) % 2:
            *wanted, unwanted = question.parts
            clicks.append(click(left_out=unwanted))
            verdicts = dict.fromkeys(wanted, "approve") | {unwanted: "reject"}
            shown = {part: verdicts[part] for part in parts_on(question, card)}
            return partial(self._through_form, card, "leave_out", partial(_choices, shown))
        person = CONTROLLER if card.channel == CONTROLLERS_CHANNEL else BUYER
        clicks.append(click(by=person))
        (button,) = BUTTONS.intersection(card.action_ids)
        return lambda: int(self._slack.click(person, card, button).status)

    def _through_form(self, card: Any, button: str, fill: Callable[[Any], dict[str, str]]) -> int:
        # Other threads open forms too. Ours names the approval or the batch that the button names.
        subject = re.search(r"\b[a-z]+_\w{16,}", _value_of(card, button))
        assert subject, "The button names nothing."
        opened_before = len(self._slack.views)
        delivery = self._slack.click(BUYER, card, button)
        for view in self._slack.views[opened_before:]:
            if subject[0] in view.payload.get("private_metadata", "") and "submit" in view.payload:
                delivery = self._slack.submit(BUYER, view, fill(view))
        return int(delivery.status)


def parts_on(question: Question, card: Any) -> set[str]:
    return {part for part in question.parts if part in card.block_text}


def _value_of(card: Any, button: str) -> str:
    elements = (element for block in card.blocks for element in block.get("elements", ()))
    return str(next(element["value"] for element in elements if element.get("action_id") == button))


def _choices(verdicts: dict[str, str], view: Any) -> dict[str, str]:
    """Fill in a batch's form, in which each call's choice follows its text."""
    choices, shown = {}, ""
    for block in view.payload["blocks"]:
        if block.get("element", {}).get("action_id") == "choice":
            choices[block["block_id"]] = next((verdicts[part] for part in verdicts if part in shown), "wait")
            shown = ""
        else:
            shown += str(block)
    return choices
