"""A tool's `facts`: which fields of its result are remembered, and as what."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from sayso.config.values import Duration, Name, Section
from sayso.paths import EVERY, split_path

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
RESULT, ARGUMENTS = "result", "args"


def through_last_star(path: str) -> tuple[str, ...]:
    """The steps that choose a member of a list. Paths that share them speak of the same member."""
    steps = split_path(path)
    return steps[: max((place + 1 for place, step in enumerate(steps) if step == EVERY), default=0)]


def _into_result(path: str) -> str:
    if split_path(path)[0] != RESULT:
        raise ValueError(f"a fact's value comes from the result. Write it like {RESULT}.items.*.voltage")
    return path


def _template(text: str) -> str:
    if set("{}") & set(PLACEHOLDER.sub("", text)):
        raise ValueError("a brace has no partner. Write it like equipment:{result.id}")
    for path in PLACEHOLDER.findall(text):
        if split_path(path)[0] not in (RESULT, ARGUMENTS):
            raise ValueError(
                f"a path in braces starts with {RESULT} or {ARGUMENTS}. Write it like {{result.id}}"
            )
    return text


Template = Annotated[str, Field(min_length=1), AfterValidator(_template)]


class FactMapping(Section):
    subject: Template
    """Text with paths in braces, such as `equipment:{result.items.*.id}` or `order:{args.order_id}`."""
    attribute: str = Field(min_length=1, max_length=100)
    value: Annotated[str, AfterValidator(_into_result)]
    """A path that starts with `result`. With `*`, each member gives a fact."""
    source: Name
    """One of `memory.sources`, which sets the facts' confidence."""
    record: Template | None = None
    """Where in that source to check the fact, written like `subject`. By default, the tool's name."""
    valid_for: Duration

    @property
    def quotes_arguments(self) -> bool:
        """Then its facts hold words that a planner chose."""
        paths = PLACEHOLDER.findall(f"{self.subject}{self.record or ''}")
        return any(split_path(path)[0] == ARGUMENTS for path in paths)
