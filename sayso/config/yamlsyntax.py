"""The YAML parser's events, and its complaints in words that say what to change."""

import re
from collections.abc import Iterator

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import Event
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from sayso.config.problems import Problem

_UNQUOTED_VARIABLE = re.compile(r"[\[{].*(?<![\"'])\$\{")
_NO_BREAK_SPACE_AS_SYNTAX = re.compile(r"^[ -]*(?:[\w.@-]+:)?\u00a0")
_FIXES = {
    "escape": "Use single quotes around text that holds a backslash.",
    "mapping values are not allowed": "Check the indentation, and put text that holds ': ' in quotes.",
    "quoted scalar": "Close the quote.",
    "flow": "Check the commas, and that each bracket is closed.",
    "cannot start any token": "Put the value in quotes.",
    "alias": "Put text that starts with * in quotes.",
}


class BadSyntax(Exception):
    """Nothing after this problem can be read."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem


class _TabScanner(Scanner):
    """YAML 1.2 forbids tabs only as indentation, but the stock scanner refuses them between tokens too."""

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()  # type: ignore[no-untyped-call,unused-ignore]
        while self.reader.peek() == "\t":
            width = 1
            while self.reader.peek(width) in " \t":
                width += 1
            before = self.reader.buffer[self.reader.pointer - self.reader.column : self.reader.pointer]
            if not before.strip() and self.reader.peek(width) not in "#\n\0":
                return
            self.reader.forward(width)
            super().scan_to_next_token()

    def scan_plain_spaces(self, indent: int, start_mark: object) -> object:
        width = 0
        while self.reader.peek(width) in " \t":
            width += 1
        gap = self.reader.prefix(width)
        if "\t" in gap:
            self.reader.forward(width)
            if self.reader.peek() != "\n":
                return [gap]
        return super().scan_plain_spaces(indent, start_mark)


def events(text: str) -> Iterator[Event]:
    """Raises `BadSyntax`. Its message never quotes the line, which may hold a secret."""
    parser = YAML(typ="safe", pure=True)
    parser.Scanner = _TabScanner
    line = 1
    try:
        for event in parser.parse(text):
            line = event.end_mark.line + 1
            yield event
    except MarkedYAMLError as error:
        raise BadSyntax(_explain(error, text.split("\n"))) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        what = f"the control character U+{error.character:04X} is not allowed"
        raise BadSyntax(Problem(line, (), what, "Remove it.")) from None
    except (AssertionError, OverflowError, ValueError):
        # What the parser raises for `%YAML 1.3`, or an escape beyond Unicode.
        fix = "Check the escapes and % directives from here on."
        raise BadSyntax(Problem(line, (), "not valid YAML", fix)) from None


def _explain(error: MarkedYAMLError, lines: list[str]) -> Problem:
    number = min(error.problem_mark.line + 1, len(lines))
    line = lines[number - 1]
    what = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 != number:
        what += f", {error.context} that starts on line {error.context_mark.line + 1}"
    if "'\\t'" in error.problem:
        return Problem(number, (), "YAML does not allow a tab here", "Indent with spaces.")
    if line.startswith("```"):
        return Problem(number, (), "this is a Markdown fence, not YAML", "Remove both ``` lines.")
    # The parser takes a no-break space for a letter, and so may stumble only lines later.
    for at, earlier in enumerate(lines[:number], start=1):
        if _NO_BREAK_SPACE_AS_SYNTAX.search(earlier):
            return Problem(at, (), "YAML does not take a no-break space for a space", "Type it again.")
    if "flow" in str(error.context) and _UNQUOTED_VARIABLE.search(line):
        return Problem(number, (), what, 'Between brackets a variable needs quotes: "${NAME}".')
    fixes = (fix for sign, fix in _FIXES.items() if sign in f"{error.context} {error.problem}")
    return Problem(number, (), what, next(fixes, "Check the indentation, and the colon after each key."))
