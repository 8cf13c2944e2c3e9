"""What is wrong with a file, where, and how to put it right."""

import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from sayso.errors import SetupError
from sayso.jsondata import shorten

KeyPath = tuple[str | int, ...]

_LONGEST_SHOWN = 80
_MOST_LISTED = 12


@dataclass(frozen=True)
class Problem:
    line: int | None
    key: KeyPath
    """Where it is written, which for an inherited value is in the template."""
    what: str
    fix: str
    tenants: tuple[str, ...] = ()
    """Who is affected, when the line belongs to no one tenant."""

    def describe(self, file: Path) -> str:
        place = f"{file}:{self.line}" if self.line else str(file)
        key = f" {dotted(self.key)}:" if self.key else ""
        whom = f" (for tenant{'s' * (len(self.tenants) > 1)} {listed(self.tenants)})" if self.tenants else ""
        text = f"{place}:{key} {self.what}{whom}. {self.fix}"
        # Escaping invisible characters keeps a problem on one line, and may show its cause.
        return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class ConfigError(SetupError):
    """Everything that is wrong with one file, a line for each problem."""

    def __init__(self, file: Path, problems: Iterable[Problem]) -> None:
        self.file = file
        self.problems = distinct(problems)
        super().__init__(file, self.problems)

    def __str__(self) -> str:
        return "\n".join(problem.describe(self.file) for problem in self.problems)


def distinct(problems: Iterable[Problem]) -> list[Problem]:
    """Return the problems in file order and once each, however many tenants inherit the line."""
    merged: dict[tuple[int | None, KeyPath, str], Problem] = {}
    for problem in problems:
        identity = (problem.line, problem.key, problem.what)
        first = merged.get(identity, problem)
        merged[identity] = replace(first, tenants=tuple(dict.fromkeys(first.tenants + problem.tenants)))
    return sorted(merged.values(), key=lambda problem: problem.line or 0)


def dotted(key: KeyPath) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{_shortened(part)}" for part in key)
    return "".join(parts).removeprefix(".")


def quoted(text: str) -> str:
    return f"'{_shortened(text)}'"


def listed(names: Collection[str]) -> str:
    shown = ", ".join(_shortened(name) for name in list(names)[:_MOST_LISTED])
    return shown if len(names) <= _MOST_LISTED else f"{shown} and {len(names) - _MOST_LISTED} more"


def closest(word: str, options: Collection[str], likeness: float = 0.7) -> str | None:
    spellings = {option[:_LONGEST_SHOWN].casefold(): option for option in options}
    matches = difflib.get_close_matches(word[:_LONGEST_SHOWN].casefold(), spellings, n=1, cutoff=likeness)
    return spellings[matches[0]] if matches else None


def suggest(word: str, options: Collection[str], when_none: str = "Remove it.") -> str:
    if guess := closest(word, options):
        return f"Did you mean {quoted(guess)}?"
    return f"Use one of: {listed(options)}." if options else when_none


def _shortened(text: str) -> str:
    return shorten(text, _LONGEST_SHOWN, mark="...", keep=_LONGEST_SHOWN)
