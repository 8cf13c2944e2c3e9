"""Reads a YAML or JSON file as JSON values that know their lines.

ruamel parses the text, and `_TreeBuilder` takes its events. ruamel's own `load` and `compose` would not do:
they bound no aliases, forget where an alias stands, and stop at the first duplicate key or bad value.
"""

import json
import math
import re
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import (
    AliasEvent,
    CollectionEndEvent,
    Event,
    MappingStartEvent,
    NodeEvent,
    ScalarEvent,
)
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from sayso.config.nodes import Node
from sayso.config.problems import ConfigError, KeyPath, Problem, quoted
from sayso.jsondata import Json, is_clean

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 64
MAX_ALIASED_VALUES = 200_000

_CHARACTERS_PER_VALUE = 100  # so that an alias of a long text counts for what it costs
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_LINE_END = re.compile(r"\r+\n|\r")

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+")
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]+")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_LONGEST_NUMBER = 100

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
    """A problem after which nothing more can be read."""

    def __init__(self, line: int, what: str, fix: str, key: KeyPath = ()) -> None:
        super().__init__(f"line {line}: {what}")
        self.problem = Problem(line, key, what, fix)


@dataclass(frozen=True)
class ParsedFile:
    root: Node
    problems: list[Problem]
    """Problems that did not stop the reading. The caller reports them together with its own."""


def read_text(path: Path, when_missing: str = "Check the path.") -> str:
    """Read a UTF-8, UTF-16 or UTF-32 file, with every line end as `\\n`. Raises `ConfigError`."""
    data = _read_bytes(path, when_missing)
    encoding = json.detect_encoding(data)  # YAML tells its encodings apart just as JSON does
    try:
        return _LINE_END.sub("\n", data.decode(encoding)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        # Guessing a code page could misspell the very name that a deny rule is meant to match.
        before = error.object[: error.start].decode(encoding, errors="replace")
        what = f"the byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}"
        fix = "Save the file as UTF-8; it may be in an older encoding, such as Windows-1252."
        raise ConfigError(path, [Problem(before.count("\n") + 1, (), what, fix)]) from None


def _read_bytes(path: Path, when_missing: str) -> bytes:
    def refusal(what: str, fix: str) -> ConfigError:
        return ConfigError(path, [Problem(None, (), what, fix)])

    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a directory" if stat.S_ISDIR(status.st_mode) else "a device or a pipe"
            raise refusal(f"this is {kind}", "Give the path of a YAML file.")
        if status.st_size > MAX_FILE_BYTES:
            raise refusal(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", "Check the path.")
        return path.read_bytes()
    except FileNotFoundError:
        raise refusal("there is no such file", when_missing) from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise refusal(f"the file cannot be read ({reason})", "Check the path and its permissions.") from None


def parse_yaml(text: str, file: Path) -> ParsedFile:
    """Parse a file of Sayso's own, strictly. Raises `ConfigError` when it cannot be read to its end."""
    builder = _TreeBuilder(events(text), MAX_DEPTH, MAX_ALIASED_VALUES, strict=True)
    root = Node(None, 1)
    try:
        for node in builder.documents():
            if root.given and node.given:
                raise BadSyntax(node.line, "a second document starts here", "Remove the `---` above it.")
            root = node if node.given else root
    except BadSyntax as error:
        raise ConfigError(file, [*builder.problems, error.problem]) from None
    return ParsedFile(root, builder.problems)


def parse_foreign_yaml(text: str, max_depth: int, max_aliased_values: int) -> Json:
    """Parse the first document of a large file that someone else wrote. Raises `BadSyntax`.

    Tags are ignored, the last of two equal keys wins, and a number that JSON cannot hold stays text.
    """

    def build(stream: Iterator[Event]) -> Json:
        builder = _TreeBuilder(stream, max_depth, max_aliased_values, strict=False)
        return next((node.value for node in builder.documents()), None)

    try:
        return build(YAML(typ="safe").parse(text))
    except YAMLError:
        # The C parser is many times faster, but refuses some valid YAML 1.2 and explains itself badly.
        return build(events(text.replace("\r\n", "\n")))


class _TreeBuilder:
    """Builds nodes from the parser's events. It bounds nesting and aliases before they cost anything.

    Unless it is strict, lists and maps hold plain values: a node for each doubles a large file's time.
    """

    def __init__(self, stream: Iterator[Event], max_depth: int, max_aliased: int, *, strict: bool) -> None:
        self.problems: list[Problem] = []
        self._events = stream
        self._max_depth = max_depth
        self._max_aliased = max_aliased
        self._strict = strict
        self._anchors: dict[str, Node] = {}
        self._aliased = 0
        # By the id of a list or map. The value is kept with it, so that the id is never used again.
        self._measured: dict[int, tuple[int, int, object]] = {}

    def documents(self) -> Iterator[Node]:
        return (self._node(event, (), _line(event)) for event in self._events if isinstance(event, NodeEvent))

    def _node(self, event: Any, key: KeyPath, line: int) -> Node:
        self._check_depth(len(key), line)
        is_text = False
        if isinstance(event, ScalarEvent):
            is_text = event.ctag is not None and event.tag in _TEXT_TAGS
            read = _text_value if is_text or event.style else _unquoted_value
            node = self._scalar(event.value, key, line, read)
        elif isinstance(event, AliasEvent):
            return self._alias(event.anchor, Node(None, line, key))
        elif isinstance(event, MappingStartEvent):
            node = Node(self._entries(key), line, key)
        else:
            items = (self._node(item, (*key, at), _line(item)) for at, item in enumerate(self._until_end()))
            node = Node([self._member(item) for item in items], line, key)
        if event.ctag is not None and not is_text:
            fix = "Remove it, or put text that starts with ! in quotes."
            node = self._refuse(node, "YAML tags are not supported", fix)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _member(self, node: Node) -> Any:
        return node if self._strict else node.value

    def _scalar(self, written: str, key: KeyPath, line: int, read: Callable[[str], Json]) -> Node:
        try:
            return Node(read(written), line, key)
        except _BadScalar as error:
            return self._refuse(Node(written, line, key), *error.args)

    def _entries(self, key: KeyPath) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for event in self._until_end():
            name = self._name(event, key)
            node = self._node(next(self._events), (*key, name or "?"), _line(event))
            if name in entries and self._strict:
                what = f"this key is already given on line {entries[name].line}"
                self._refuse(node, what, "Keep one of the two, or join them.")
            elif name is not None:
                entries[name] = self._member(node)
        if merged := entries.pop("<<", None):
            parts = _bare(merged)
            for part in parts if parts and isinstance(parts, list) else [merged]:
                if isinstance(inherited := _bare(part), dict):
                    entries = inherited | entries
                elif self._strict and not part.refused:
                    self._refuse(part, "only a map can be merged", "Give the alias of a map.")
        return entries

    def _name(self, event: Event, key: KeyPath) -> str | None:
        """Read a key. It is always text, as in JSON, so `742` and `true` are names like any other."""
        if isinstance(event, ScalarEvent):
            text: str = event.value
            return text if _is_plain(text) else self._scalar(text, key, _line(event), _text_value).text
        name = Node(str(self._node(event, (*key, "?"), _line(event)).value), _line(event), key)
        return self._refuse(name, "a key must be text", "Put it in quotes, or remove its brackets.").text

    def _until_end(self) -> Iterator[Event]:
        while not isinstance(event := next(self._events), CollectionEndEvent):
            yield event

    def _alias(self, anchor: str, place: Node) -> Node:
        # An anchor is known only once its value has ended, so no value can contain itself.
        if (target := self._anchors.get(anchor)) is None:
            what = f"there is no finished anchor named {quoted(anchor)}"
            fix = "Define it above this line, or put text that starts with * in quotes."
            if not self._strict:
                raise BadSyntax(place.line, what, fix)
            return self._refuse(place, what, fix)
        size, height = self._measure(target.value)
        self._check_depth(len(place.key) + height, place.line)
        self._aliased += size
        if self._aliased > self._max_aliased:
            what = f"aliases expand to more than {self._max_aliased:,} values"
            raise BadSyntax(place.line, what, "Use fewer aliases within aliases.", place.key)
        return replace(target, line=place.line, key=place.key)

    def _measure(self, value: Any) -> tuple[int, int]:
        """Return how many values this one expands to, and how many levels lie below it."""
        if not value or not isinstance(value, dict | list):
            return 1 + (len(value) // _CHARACTERS_PER_VALUE if isinstance(value, str) else 0), 0
        if id(value) not in self._measured:
            members = value.values() if isinstance(value, dict) else value
            sizes, heights = zip(*(self._measure(_bare(member)) for member in members), strict=True)
            self._measured[id(value)] = 1 + sum(sizes), 1 + max(heights), value
        return self._measured[id(value)][:2]

    def _check_depth(self, depth: int, line: int) -> None:
        if depth > self._max_depth:
            raise BadSyntax(line, f"values nest more than {self._max_depth} levels deep", "Flatten them.")

    def _refuse(self, node: Node, what: str, fix: str) -> Node:
        """Record a problem, and return the node as refused. A builder that is not strict lets it stand."""
        if not self._strict:
            return node
        self.problems.append(node.problem(what, fix))
        return replace(node, value=None, refused=True)


def _bare(member: object) -> Any:
    return member.value if isinstance(member, Node) else member


def _line(event: Event) -> int:
    return int(event.start_mark.line) + 1


class _BadScalar(Exception):
    """A value that JSON cannot hold. The arguments are what is wrong, and the fix."""


def _is_plain(written: str) -> bool:
    return written.isascii() and "\0" not in written


def _text_value(written: str) -> str:
    if _is_plain(written):
        return written
    # JSON spells an emoji as two escaped surrogates, which the parser leaves apart.
    text = written.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if not is_clean(text):
        raise _BadScalar("text may not hold a NUL or a lone surrogate", "Remove that escape.")
    return text


def _unquoted_value(written: str) -> str | int | float | bool | None:
    """Read a value that has no quotes by the core schema of YAML 1.2, less what JSON cannot hold."""
    if written in _WORDS:
        return _WORDS[written]
    if written[0] not in "+-.0123456789":
        return written
    if _LEADING_ZERO.fullmatch(written):
        raise _BadScalar(
            "a leading zero could mean text, a decimal or an octal number",
            "Put it in quotes if it is text, or drop the zero.",
        )
    if _INTEGER.fullmatch(written):
        if len(written) <= _LONGEST_NUMBER:
            return int(written, 0)
    elif _FLOAT.fullmatch(written):
        if math.isfinite(number := float(written)):
            return number
    elif not _NOT_FINITE.fullmatch(written):
        return written
    raise _BadScalar(
        "this number is too large, infinite or NaN", "Write an ordinary number, or put text in quotes."
    )


class _TabScanner(Scanner):
    """Accepts tabs between tokens, which ruamel refuses. YAML 1.2 forbids tabs only as indentation."""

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
    """Yield the parser's events. Raises `BadSyntax`, which never quotes a line: it may hold a secret."""
    parser = YAML(typ="safe", pure=True)
    parser.Scanner = _TabScanner
    line = 1
    try:
        for event in parser.parse(text):
            line = event.end_mark.line + 1
            yield event
    except MarkedYAMLError as error:
        raise _explain(error, text.split("\n")) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        what = f"the control character U+{error.character:04X} is not allowed"
        raise BadSyntax(line, what, "Remove it.") from None
    except (AssertionError, OverflowError, ValueError):
        # What the parser raises for `%YAML 1.3`, or an escape beyond Unicode.
        fix = "Check the escapes and % directives from here on."
        raise BadSyntax(line, "not valid YAML", fix) from None


def _explain(error: MarkedYAMLError, lines: list[str]) -> BadSyntax:
    """Turn the parser's error into a message that names the line and says what to change."""
    number = min(error.problem_mark.line + 1, len(lines))
    line = lines[number - 1]
    what = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 != number:
        what += f", {error.context} that starts on line {error.context_mark.line + 1}"
    if "'\\t'" in error.problem:
        return BadSyntax(number, "YAML does not allow a tab here", "Indent with spaces.")
    if line.startswith("```"):
        return BadSyntax(number, "this is a Markdown fence, not YAML", "Remove both ``` lines.")
    # The parser takes a no-break space for a letter, and so may stumble only lines later.
    for at, earlier in enumerate(lines[:number], start=1):
        if _NO_BREAK_SPACE_AS_SYNTAX.search(earlier):
            return BadSyntax(at, "YAML does not take a no-break space for a space", "Type it again.")
    if "flow" in str(error.context) and _UNQUOTED_VARIABLE.search(line):
        return BadSyntax(number, what, 'Between brackets a variable needs quotes: "${NAME}".')
    fixes = (fix for sign, fix in _FIXES.items() if sign in f"{error.context} {error.problem}")
    return BadSyntax(number, what, next(fixes, "Check the indentation, and the colon after each key."))
