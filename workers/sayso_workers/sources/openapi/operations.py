"""One operation as a tool: flat argument names, and the contract that a planner sees."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from jsonschema import SchemaError

from sayso import jsondata
from sayso.errors import LimitExceeded
from sayso.jsondata import JsonObject
from sayso.models.contract import Contract
from sayso.paths import join_path
from sayso.policy.arguments import names_other_tenant
from sayso.policy.validation import build_validator
from sayso_workers.sources.openapi.document import Document
from sayso_workers.sources.openapi.file import BadSpec
from sayso_workers.sources.openapi.inputs import Body, Input, body_of, parameters_of
from sayso_workers.sources.openapi.routes import Route, is_one_segment
from sayso_workers.sources.openapi.schemas import SchemaTranslator
from sayso_workers.sources.openapi.spec import Spec

MOST_SCHEMA_BYTES = 256 * 1024
_DESCRIPTION_BYTES = 4000
# Providers take at most 64 characters, and a clash adds to a name.
_LONGEST_NAME = 64
_ROOM_FOR_CLASH = 12


@dataclass(frozen=True)
class Operation:
    route: Route
    rivals: list[Route]
    inputs: dict[str, Input]
    """By the name of the argument."""
    body: Body | None
    answers_html: bool
    contract: Contract


def build_operation(spec: Spec, route: Route, host_headers: Collection[str], max_depth: int) -> Operation:
    """Raises `BadSpec`."""
    if re.search("[?#]", route.path) or not all(map(is_one_segment, filter(None, route.path.split("/")))):
        raise BadSpec("its path holds a query, a fragment or a step out of the base URL")
    try:
        body = body_of(spec.document, route)
        inputs = _named([*parameters_of(spec.document, route, host_headers), *(body.inputs if body else ())])
        schema = jsondata.clean(_schema(spec.document, route, inputs, body), max_depth)
        if len(json.dumps(schema)) > MOST_SCHEMA_BYTES:
            raise BadSpec(f"the schema of its arguments is over {MOST_SCHEMA_BYTES >> 10} KiB")
        build_validator(schema)
    except SchemaError as error:
        raise BadSpec(f"its schema is wrong at {join_path(error.path)}: {error.message:.200}") from None
    except (RecursionError, LimitExceeded):
        raise BadSpec("its schema is nested too deeply (limits.json_depth)") from None
    answers_html = "text/html" in json.dumps(route.operation.get("responses"))
    contract = Contract(_description(route), schema)
    return Operation(route, route.rivals(spec.routes), inputs, body, answers_html, contract)


def plain_name(text: str) -> str:
    """Only the characters that every provider takes in a name, and that a rule's path can spell."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return "_".join(re.findall(r"[A-Za-z0-9_-]+", letters))


def _named(inputs: Sequence[Input]) -> dict[str, Input]:
    """Names that need no change are given first, in the order path, query, header, body."""
    names: dict[int, str] = {}
    for at, each in enumerate(inputs):
        name = each.name or ""
        if 0 < len(name) <= _LONGEST_NAME and name == plain_name(name) and name not in names.values():
            names[at] = name
    for at, each in enumerate(inputs):
        if at not in names:
            names[at] = next(name for name in _other_names(each) if name not in names.values())
    return {names[at]: each for at, each in enumerate(inputs)}


def _other_names(given: Input) -> Iterator[str]:
    name = plain_name(given.name or "")[: _LONGEST_NAME - _ROOM_FOR_CLASH] or given.place
    yield name
    if names_other_tenant({name: "other"}, ""):
        # With a prefix, the gate would no longer know it for a tenant's name.
        yield from (name + "_" * length for length in range(1, _ROOM_FOR_CLASH))
    name = f"{given.place}_{name}" if given.name else "request_body"
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def _schema(document: Document, route: Route, inputs: dict[str, Input], body: Body | None) -> JsonObject:
    optional = [name for name, each in inputs.items() if body and not body.required and each.place == "body"]
    # Policy reads an omitted argument as its default. That is wrong for a PATCH, or a body that is left out.
    translator = SchemaTranslator(document, keep_defaults=route.method != "PATCH" and not optional)
    schema: JsonObject = {
        "type": "object",
        "properties": {name: translator.translate(each.schema) for name, each in inputs.items()},
        "required": [name for name, each in inputs.items() if each.required and name not in optional],
        "additionalProperties": False,
    }
    needed = [name for name in optional if inputs[name].required]
    dependent = {name: others for name in optional if (others := [each for each in needed if each != name])}
    extras = {"dependentRequired": dependent, "$defs": translator.definitions()}
    return schema | {key: value for key, value in extras.items() if value}


def _description(route: Route) -> str:
    texts = (route.operation.get(key, route.item.get(key)) for key in ("summary", "description"))
    prose = "\n\n".join(dict.fromkeys(text.strip() for text in texts if isinstance(text, str)))
    # With the route in it, the pin also notices an operationId that has moved to another route.
    return jsondata.clean_text(f"{jsondata.cut(prose, _DESCRIPTION_BYTES)}\n\n{route}".strip())
