"""Writes the generated parts of the reference from the code: `make docs`.

A description in the code names a page of the manual by its path in the repository. Here that becomes a link.
"""

import argparse
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer
from pydantic import TypeAdapter

from sayso.config.model import SCHEMA_FILE, SchemaGenerator, schema_text, strict_schema
from sayso.config.values import NAME_RULES, Duration
from sayso.jsondata import JsonObject
from sayso.settings import Settings
from sayso_orchestrator.cli.commands import app
from sayso_orchestrator.cli.hook import CLIENT_VARIABLES, hook_parser

ROOT = Path(__file__).parents[1]
PAGE_PATH = re.compile(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?")
_CODE = re.compile(r"`[^`]+`|(?<!\S)--[a-z-]+|\$?SAYSO_[A-Z_]*")
_REFERENCE = "docs/reference"
_START = "<!-- `make docs` writes what follows from the code. Change the descriptions there. -->"
_END = "<!-- End of what `make docs` writes. -->"
_TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "boolean"}
_BOUNDS = {"exclusiveMinimum": "over", "minimum": "from", "exclusiveMaximum": "under", "maximum": "up to"}
_DURATION_PATTERN = TypeAdapter(Duration).json_schema()["pattern"]
_COMMON_FROM = 8
"""An option that this many commands share is described once."""

Row = tuple[str, ...]


def anchor(heading: str) -> str:
    """Return the anchor that GitHub gives a heading."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _prose(text: str) -> str:
    """Turn a description into one line of Markdown."""

    def link(match: re.Match[str]) -> str:
        page, mark, place = match[0].partition("#")
        label = (place or Path(page).stem).replace("-", " ")
        return f"[{label}]({Path(os.path.relpath(page, _REFERENCE)).as_posix()}{mark}{place})"

    text = _CODE.sub(lambda code: f"`{code[0].strip('`')}`", " ".join(text.split()))
    return PAGE_PATH.sub(link, text)


def _table(header: Row, rows: Iterable[Row]) -> str:
    """Lay out rows whose first cell is a name, and whose last cell describes it."""
    lines = ["| " + " | ".join(header) + " |", "|---" * len(header) + "|"]
    for *cells, description in rows:
        if not description:
            raise ValueError(f"{cells[0]} has no description. Give it a docstring, or `help`, in the code.")
        lines.append("| " + " | ".join(c.replace("|", r"\|") for c in (*cells, _prose(description))) + " |")
    return "\n".join(lines)


def _default(value: object) -> str:
    """Spell a default. An empty one is left blank, and so is a map, whose keys have their own."""
    if value in (None, "", []) or isinstance(value, dict):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


# Configuration keys


def _inner(schema: JsonObject) -> Any:
    """Return the schema of a map's values, if the map's keys are free."""
    return next(iter(schema.get("patternProperties", {}).values()), schema.get("additionalProperties"))


def _places(schema: Any, path: str, definitions: JsonObject) -> Iterator[tuple[str, str]]:
    """Yield each definition that a schema uses, in the file's order, with the path of its first use."""
    if not isinstance(schema, dict):
        return
    if (name := schema.get("$ref", "").rpartition("/")[2]) in definitions:
        yield name, path
        schema = definitions.pop(name)
    for key, inner in schema.get("properties", {}).items():
        yield from _places(inner, f"{path}.{key}".lstrip("."), definitions)
    for option in schema.get("anyOf", ()):
        yield from _places(option, path, definitions)
    yield from _places(schema.get("items"), f"{path}[]", definitions)
    yield from _places(_inner(schema), f"{path}.*", definitions)


def _type(schema: Any, places: dict[str, str]) -> str:
    if not isinstance(schema, dict) or not schema.keys() & {"$ref", "anyOf", "type"}:
        return "any value"
    if "$ref" in schema:
        return f"[section](#{anchor(places[schema['$ref'].rpartition('/')[2]])})"
    if "anyOf" in schema:
        options = [option for option in schema["anyOf"] if option.get("type") != "null"]
        if len(options) == 2 and options[1].get("items") == options[0]:
            return f"{_type(options[0], places)}, or a list"
        # An amount may also be given as text, which is how a variable arrives.
        options = options[:1] if options[0].get("type") == "number" else options
        return " or ".join(_type(option, places) for option in options)
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return " | ".join(f"`{choice}`" for choice in choices)
    return _plain_type(schema, places)


def _plain_type(schema: JsonObject, places: dict[str, str]) -> str:
    match schema:
        case {"type": "array"}:
            return f"list of {_type(schema['items'], places)}"
        case {"type": "object"}:
            values = _type(_inner(schema), places)
            return f"map of ({values})" if " or " in values else f"map of {values}"
        case {"type": list(kinds)}:
            return " or ".join(_TYPES[kind] for kind in kinds)
        case {"pattern": pattern} if pattern in NAME_RULES:
            return "name"
        case {"pattern": pattern} if pattern == _DURATION_PATTERN:
            return "duration"
    bounds = [f"{word} {schema[key]:,.0f}" for key, word in _BOUNDS.items() if key in schema]
    return " ".join([_TYPES[schema["type"]], *bounds])


def _keys(section: JsonObject, places: dict[str, str]) -> str:
    rows = [
        (
            f"`{key}`",
            _type(value, places),
            "**Required**" if key in section.get("required", ()) else _default(value.get("default")),
            value.get("description", ""),
        )
        for key, value in section["properties"].items()
    ]
    return f"{_prose(section['description'])}\n\n{_table(('Key', 'Type', 'Default', 'Meaning'), rows)}"


def configuration_keys() -> Iterator[str]:
    schema = strict_schema()
    places = dict(_places(schema, "", dict(schema["$defs"])))
    yield f"### Top level\n\n{_keys(schema, places)}"
    for name, path in places.items():
        yield f"### `{path}`\n\n{_keys(schema['$defs'][name], places)}"


# Commands


@dataclass(frozen=True)
class _Command:
    name: str
    description: str
    parameters: Sequence[Row]
    """Each one's spelling, default and description."""


def _leaves(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word in list(getattr(command, "commands", ())):
        # Choosing a command is what loads it.
        _, inner, _ = command.resolve_command(typer.Context(command), [word])
        yield from _leaves(inner, f"{name} {word}")


def all_commands() -> dict[str, Any]:
    """Load every command that can be run, by its whole name."""
    return dict(_leaves(typer.main.get_command(app), "sayso"))


def _typer_row(parameter: Any, command: Any) -> Row:
    spelling, _ = parameter.get_help_record(typer.Context(command))
    default = parameter.default
    if isinstance(default, bool):
        default = (parameter.opts if default else parameter.secondary_opts or [None])[0]
    return f"`{spelling}`", "**Required**" if parameter.required else _default(default), parameter.help


def _argparse_row(action: argparse.Action) -> Row:
    value = "|".join(action.choices or ()) or str(action.metavar or action.dest.upper())
    return (
        f"`{' '.join([*action.option_strings, value])}`",
        "**Required**" * action.required,
        action.help or "",
    )


def _described_commands() -> Iterator[_Command]:
    for name, command in all_commands().items():
        if name == (hook := hook_parser()).prog:
            actions = [action for action in hook._actions if action.dest != "help"]
            yield _Command(name, hook.description or "", [_argparse_row(action) for action in actions])
        else:
            yield _Command(name, command.help, [_typer_row(each, command) for each in command.params])


def commands() -> Iterator[str]:
    described, header = list(_described_commands()), ("Argument or option", "Default", "Meaning")
    uses = Counter(row for command in described for row in command.parameters)
    common = [row for row, count in uses.items() if count >= _COMMON_FROM]
    yield f"### Common options\n\n{_table(header, common)}"
    for command in described:
        if not command.description:
            raise ValueError(f"`{command.name}` has no description. Give its function a docstring.")
        shared = ", ".join(f"`{row[0].strip('`').split()[0]}`" for row in common if row in command.parameters)
        yield f"### `{command.name}`\n\n{_prose(command.description)}"
        if own := [row for row in command.parameters if row not in common]:
            yield _table(header, own)
        if shared:
            yield f"Common options: {shared}."


def variables() -> Iterator[str]:
    settings = Settings.model_json_schema(schema_generator=SchemaGenerator)["properties"]
    rows = [
        (
            f"`SAYSO_{name.upper()}`",
            _type(value, {}),
            _default(value["default"]),
            value.get("description", ""),
        )
        for name, value in settings.items()
    ]
    rows += [(f"`{name}`", "text", "", description) for name, description in CLIENT_VARIABLES.items()]
    yield _table(("Variable", "Type", "Default", "Meaning"), rows)


def _filled(page: Path, *parts: Iterable[str]) -> str:
    """Return the page with each marked region replaced, in order, by one of the parts."""
    written = re.split(f"(?s){re.escape(_START)}.*?{re.escape(_END)}", page.read_text(encoding="utf-8"))
    regions = ["\n\n".join([_START, *part, _END]) for part in parts]
    return "".join(text + region for text, region in zip(written, [*regions, ""], strict=True))


def generated_files() -> dict[Path, str]:
    """Return what each file that is made from the code should hold."""
    configuration, cli = (ROOT / _REFERENCE / name for name in ("configuration.md", "cli.md"))
    return {
        configuration: _filled(configuration, configuration_keys()),
        cli: _filled(cli, variables(), commands()),
        ROOT / SCHEMA_FILE: schema_text(),
    }


if __name__ == "__main__":
    for file, content in generated_files().items():
        file.write_text(content, encoding="utf-8")
