"""The tightest plain conditions that hold for a sample of arguments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sayso.config.rules import as_decimal
from sayso.config.tools import ANY, TEXT, Tool
from sayso.config.values import VARIABLE
from sayso.jsondata import Json, JsonObject
from sayso.paths import EVERY, MISSING, join_path, values_at

_SMALL_SET = 5
_PLAIN_KEY = re.compile(r"[\w-]+")
_NAMES_AN_ID = re.compile(r"(?:\A|_)(?:id|number|code)s?\Z|[a-z]Ids?\Z")


@dataclass
class Bounds:
    conditions: list[JsonObject] = field(default_factory=list)
    free: list[str] = field(default_factory=list)
    """The paths that they leave open."""


def bounds_of(sample: Sequence[JsonObject], tool: Tool, declared: Sequence[str]) -> Bounds:
    """`declared` is the arguments in the tool's schema. One that was never given has to stay away."""
    bounds = Bounds()
    for name in dict.fromkeys([*declared, *(name for arguments in sample for name in arguments)]):
        if name not in tool.fixed:
            bounds.conditions += _bound((), name, sample, tool, bounds.free)
    return bounds


def _bound(
    parent: tuple[str, ...], step: str, sample: Sequence[JsonObject], tool: Tool, free: list[str]
) -> list[JsonObject]:
    steps = (*parent, step)
    path = join_path(steps)
    if not (_PLAIN_KEY.fullmatch(step) or step == EVERY):
        free.append(path)
        return []
    found = [value for arguments in sample for value in values_at(arguments, path)]
    given = [value for value in found if value is not MISSING and value is not None]
    absent = {"arg": path, "exists": False}
    if not given:
        return [] if step == EVERY else [absent]
    if all(isinstance(value, dict) for value in given):
        keys = dict.fromkeys(key for value in given for key in value)
        conditions = [each for key in keys for each in _bound(steps, key, sample, tool, free)]
        free.append(f"other members of {path}")
    elif all(isinstance(value, list) for value in given):
        longest = max(len(values_at(arguments, f"{path}.{EVERY}")) for arguments in sample)
        conditions = [{"count": f"{path}.{EVERY}", "lte": longest}, *_bound(steps, EVERY, sample, tool, free)]
    elif not (conditions := list(_on_values(steps, given, tool))):
        free.append(path)
    if conditions and len(given) < len(found):
        return [{"any": [absent, {"all": conditions}]}]
    return conditions


def _on_values(steps: tuple[str, ...], values: Sequence[Json], tool: Tool) -> Iterator[JsonObject]:
    path = join_path(steps)
    kind, name = tool.args.get(path), next(step for step in reversed(steps) if step != EVERY)
    if kind == TEXT or any(isinstance(value, dict | list) for value in values):
        return
    is_id = kind not in (None, ANY) or _NAMES_AN_ID.search(name)
    if not is_id and all(as_decimal(value) is not None for value in values):
        # Without a floor, a negative amount of any size would pass.
        yield {"arg": path, "gte": min(0, *values)}
        yield {"arg": path, "lte": max(values)}
        return
    distinct = list({repr(value): value for value in values}.values())
    # The loader would read `${NAME}` in a value from the environment.
    quotable = [value for value in distinct if not VARIABLE.search(str(value))]
    if quotable and len(distinct) <= _SMALL_SET:
        yield {"arg": path, "in": sorted(quotable, key=repr)}
