"""Turns one operation into a tool: its parameters and body as flat arguments, and its contract."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

from jsonschema import SchemaError

from sayso import jsondata
from sayso.config.tools import HEADER_NAME
from sayso.errors import LimitExceeded
from sayso.json_validation import build_validator
from sayso.jsondata import Json, JsonObject
from sayso.models import Contract
from sayso.paths import join_path
from sayso.policy.arguments import names_other_tenant
from sayso.policy.uploads import FILE_SCHEMA
from sayso_workers.sources.openapi.document import BadSpec, SpecDocument, as_list, as_map, required_names
from sayso_workers.sources.openapi.media import (
    FORM,
    JSON_TYPE,
    MULTIPART,
    TEXT,
    is_file,
    is_text,
    is_whole_file,
    with_branches,
)
from sayso_workers.sources.openapi.schemas import SchemaTranslator
from sayso_workers.sources.openapi.spec import Spec, SpecRoute, is_one_segment

_MEDIA_TYPE = re.compile(r"[\w.+*-]+/[\w.+*-]+", re.ASCII)
_STYLES = {
    "path": ("simple",),
    "header": ("simple",),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
}
_IGNORED_HEADERS = ("accept", "content-type", "content-length", "host", "user-agent")
_PRECONDITIONS = ("if-match", "if-unmodified-since")
# Who is calling, for whom, and where the request goes are never a model's to say.
_HOST_HEADER = re.compile(
    r"auth|token|key|secret|passw|credential|signature|session|cookie|jwt|idempot"
    r"|tenant|org|company|account|customer|client|workspace|user|role|behalf|imperson|sudo|(?:act|run).?as"
    r"|forward|proxy|host|method|url|uri|real.?ip|encoding|connection|upgrade|expect|^te$|^trailer$"
)
_NOT_FLAT = ("anyOf", "oneOf", "not", "if", "patternProperties")


@dataclass(frozen=True)
class Input:
    place: Literal["path", "query", "header", "body"]
    name: str | None
    """As it is sent. None stands for the whole body."""
    schema: Json
    required: bool
    style: str = "form"
    """One of OpenAPI's, or `json`, or `file` for one or more of the run's files."""
    explode: bool = True


@dataclass(frozen=True)
class Body:
    media_type: str
    required: bool
    inputs: list[Input] = field(default_factory=list)
    alternatives: tuple[str, ...] = ()
    """When the whole body is a file, every media type that it may have."""


def parameters_of(document: SpecDocument, route: SpecRoute, host_headers: Collection[str]) -> Iterator[Input]:
    """Yield a route's parameters, less `host_headers`: those that the configuration sets, in lower case."""
    declared: dict[tuple[str, str], JsonObject] = {}
    for owner in (route.item, route.operation):
        for entry in as_list(owner.get("parameters"), "parameters"):
            parameter = document.resolved(entry, "a parameter")
            place, name = parameter.get("in"), parameter.get("name")
            if not isinstance(name, str) or place not in ("path", "query", "header", "cookie"):
                raise BadSpec(f"the parameter {name} needs a name, and `in` path, query, header or cookie")
            declared[place, name.lower() if place == "header" else name] = parameter
    for name in route.variables:
        yield _parameter(
            document, declared.get(("path", name), {"in": "path", "name": name}) | {"required": True}
        )
    for name, value in route.query:
        if (name, value) in route.fixed_query:
            declared.pop(("query", name), None)
        else:
            given = declared.get(("path", value[1:-1]), {"required": True})
            declared.setdefault(("query", name), given | {"in": "query", "name": name, "style": "form"})
    yield from (_parameter(document, entry) for (place, _), entry in declared.items() if place == "query")
    for (place, name), entry in declared.items():
        if place == "header" and name not in host_headers and _is_offered(document, name, entry):
            yield _parameter(document, entry)
        elif place == "cookie" and entry.get("required") is True and "cookie" not in host_headers:
            raise BadSpec(f"it needs the cookie {name}, so set Cookie in the source's `headers`")


def body_of(document: SpecDocument, route: SpecRoute) -> Body | None:
    body = document.resolved(route.operation.get("requestBody"), "requestBody")
    required = body.get("required") is True
    content = as_map(body.get("content"), "the body's content")
    if not content or (route.is_safe and not required):
        return None
    offered = {key.partition(";")[0].strip().lower(): media for key, media in content.items()}
    media_type = _choose_media(document, offered)
    media = document.resolved(offered[media_type], "the body's content")
    if is_whole_file(document, media_type, media.get("schema")):
        whole = Input("body", None, _file_schema(body), required=True, style="file")
        return Body(media_type, required=True, inputs=[whole], alternatives=tuple(offered))
    media_type = "application/json" if media_type == "*/*" else media_type
    schema = {"type": "string"} if is_text(media_type) else media.get("schema")
    fields = _fields(document, schema)
    if media_type == MULTIPART:
        if fields is None:
            raise BadSpec("its multipart body is not one object with named fields")
        return Body(media_type, required, [_part(document, *entry) for entry in fields])
    if fields is None:
        return Body(media_type, required, [Input("body", None, _described(schema, body), required)])
    encodings = as_map(media.get("encoding"), "encoding") if media_type == FORM else {}
    inputs = [
        Input("body", name, member, needed, *_style(as_map(encodings.get(name), "encoding"), "query", name))
        for name, member, needed in fields
    ]
    return Body(media_type, required, inputs)


def _parameter(document: SpecDocument, parameter: JsonObject) -> Input:
    place, name = parameter["in"], parameter["name"]
    schema, style = parameter.get("schema", {"type": "string"}), _style(parameter, place, name)
    for media_type, media in as_map(parameter.get("content"), "content").items():
        schema = document.resolved(media, "content").get("schema")
        style = ("json", False) if JSON_TYPE.match(media_type) else style
    return Input(place, name, _described(schema, parameter), parameter.get("required") is True, *style)


def _style(parameter: JsonObject, place: str, name: str) -> tuple[str, bool]:
    if (style := parameter.get("style", _STYLES[place][0])) not in _STYLES[place]:
        raise BadSpec(f"{name} has the style {style}, and only {', '.join(_STYLES[place])} can be sent there")
    return style, parameter.get("explode", style == "form") is True


def _described(schema: Json, owner: JsonObject) -> Json:
    description = owner.get("description")
    return schema | {"description": description} if description and isinstance(schema, dict) else schema


def _is_offered(document: SpecDocument, name: str, header: JsonObject) -> bool:
    if name in _PRECONDITIONS:
        return True
    if header.get("required") is not True or name in _IGNORED_HEADERS:
        return False
    if not HEADER_NAME.fullmatch(name):
        raise BadSpec(f"{header['name']} is not a header's name")
    components = document.resolved(document.root.get("components"), "components")
    schemes = document.resolved(components.get("securitySchemes"), "schemes")
    credentials = (
        str(document.resolved(scheme, "a scheme").get("name")).lower() for scheme in schemes.values()
    )
    if _HOST_HEADER.search(name) or name in credentials:
        remedy = "as `idempotency_header`" if "idempot" in name else "in `headers`"
        raise BadSpec(f"it needs the header {header['name']}, which no model may set, so give it {remedy}")
    return True


def _choose_media(document: SpecDocument, offered: JsonObject) -> str:
    def schema_of(kind: str) -> Json:
        return document.resolved(offered[kind], "the body's content").get("schema")

    usual = ("application/json", *filter(JSON_TYPE.fullmatch, offered), FORM, "*/*", TEXT, MULTIPART)
    if kind := next((kind for kind in usual if kind in offered), None):
        # Some frameworks offer one schema in every type, though only multipart can carry its file.
        fields = _fields(document, schema_of(kind)) if MULTIPART in offered else None
        needs_file = any(needed and is_file(document, member) for _, member, needed in fields or ())
        return MULTIPART if needs_file else kind
    for kind in offered:
        is_string = any(part.get("type") == "string" for part in document.conjuncts(schema_of(kind)))
        can_be_sent = is_whole_file(document, kind, schema_of(kind)) or (is_string and "*" not in kind)
        if can_be_sent and _MEDIA_TYPE.fullmatch(kind) and not kind.startswith("multipart/"):
            return kind
    raise BadSpec(f"its body is {', '.join(offered)}, and only JSON, forms, text and files can be sent")


def _part(document: SpecDocument, name: str, schema: Json, required: bool) -> Input:
    """Return a field of a multipart body. One that takes either a file or a list of files takes the list."""
    parts = with_branches(document, schema)
    about = next((part for part in parts if "description" in part), {})
    if any(is_file(document, part.get("items")) for part in parts):
        files = {"type": "array", "items": _file_schema({}), "minItems": 1, "uniqueItems": True}
        return Input("body", name, _described(files, about), required, "file")
    if is_file(document, schema):
        return Input("body", name, _file_schema(about), required, "file")
    return Input("body", name, schema, required)


def _file_schema(owner: JsonObject) -> JsonObject:
    advice = "Give the id of a file that came with the question, never its content."
    return FILE_SCHEMA | {"description": f"{owner.get('description') or ''} {advice}".strip()}


def _fields(document: SpecDocument, schema: Json) -> list[tuple[str, Json, bool]] | None:
    """Return (name, schema, required) for each field, or None if the body is not a flat object."""
    if isinstance(schema, dict) and "properties" not in schema:
        branches = [branch for branch in as_list(schema.get("anyOf"), "anyOf") if branch != {"type": "null"}]
        schema = branches[0] if len(branches) == 1 else schema
    parts = document.conjuncts(schema)
    members: dict[str, list[Json]] = {}
    for part in parts:
        kind, others = part.get("type", "object"), part.get("additionalProperties")
        is_object = "object" in (kind if isinstance(kind, list) else [kind])
        if not is_object or part.keys() & _NOT_FLAT or (others and isinstance(others, dict)):
            return None
        for name, member in document.properties(part).items():
            members.setdefault(name, []).append(member)
    if not members and not any(part.get("additionalProperties") is False for part in parts):
        return None
    required = [name for part in parts for name in required_names(part)]
    members |= {name: [{}] for name in required if name not in members}
    read_only = document.read_only_names(schema)
    return [
        (name, schemas[0] if len(schemas) == 1 else {"allOf": schemas}, name in required)
        for name, schemas in members.items()
        if name not in read_only
    ]


MOST_SCHEMA_BYTES = 256 * 1024
_DESCRIPTION_BYTES = 4000
# Providers take at most 64 characters, and a clash adds to a name.
_LONGEST_NAME = 64
_ROOM_FOR_CLASH = 12


@dataclass(frozen=True)
class Operation:
    route: SpecRoute
    rivals: list[SpecRoute]
    inputs: dict[str, Input]
    """By the name of the argument."""
    body: Body | None
    answers_html: bool
    contract: Contract


def build_operation(spec: Spec, route: SpecRoute, host_headers: Collection[str], max_depth: int) -> Operation:
    """Build the tool for a route. Raises `BadSpec`."""
    if not all(map(is_one_segment, filter(None, route.template.split("/")))):
        raise BadSpec("its path holds a step out of the base URL")
    literals = [re.sub(r"\{[^{}]+\}", "", route.template), *map("".join, route.fixed_query)]
    if re.search("[{}]", "".join(literals)):
        raise BadSpec("its path has braces that are not one path variable or one query value")
    if re.search("[<>]", route.template):
        raise BadSpec("its path is a placeholder in angle brackets, for a URL that the spec does not give")
    try:
        body = body_of(spec.document, route)
        inputs = _named([*parameters_of(spec.document, route, host_headers), *(body.inputs if body else ())])
        schema = jsondata.clean(_schema(spec.document, route, inputs, body), max_depth)
        contract = Contract.with_titles_apart(_description(route), schema)
        if len(json.dumps(contract.parameters)) > MOST_SCHEMA_BYTES:
            raise BadSpec(f"the schema of its arguments is over {MOST_SCHEMA_BYTES >> 10} KiB")
        build_validator(schema)
    except SchemaError as error:
        raise BadSpec(f"its schema is wrong at {join_path(error.path)}: {error.message:.200}") from None
    except (RecursionError, LimitExceeded):
        raise BadSpec("its schema is nested too deeply (limits.json_depth)") from None
    answers_html = "text/html" in json.dumps(route.operation.get("responses"))
    return Operation(route, route.rivals(spec.routes), inputs, body, answers_html, contract)


def plain_name(text: str) -> str:
    """Keep only the characters that every provider accepts in a name, and that a rule's path can spell."""
    letters = "".join(
        character for character in unicodedata.normalize("NFKD", text) if not unicodedata.combining(character)
    )
    return "_".join(re.findall(r"[A-Za-z0-9_-]+", letters))


def _named(inputs: Sequence[Input]) -> dict[str, Input]:
    """Name the arguments. Names that need no change come first, in the order path, query, header, body."""
    names: dict[int, str] = {}
    for index, argument in enumerate(inputs):
        name = argument.name or ""
        if 0 < len(name) <= _LONGEST_NAME and name == plain_name(name) and name not in names.values():
            names[index] = name
    for index, argument in enumerate(inputs):
        if index not in names:
            names[index] = next(name for name in _other_names(argument) if name not in names.values())
    return {names[index]: argument for index, argument in enumerate(inputs)}


def _other_names(argument: Input) -> Iterator[str]:
    name = plain_name(argument.name or "")[: _LONGEST_NAME - _ROOM_FOR_CLASH] or argument.place
    yield name
    if names_other_tenant({name: "other"}, ""):
        # With a prefix, the gate would no longer know it for a tenant's name.
        yield from (name + "_" * length for length in range(1, _ROOM_FOR_CLASH))
    name = f"{argument.place}_{name}" if argument.name else "request_body"
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def _schema(
    document: SpecDocument, route: SpecRoute, inputs: dict[str, Input], body: Body | None
) -> JsonObject:
    optional = [
        name for name, argument in inputs.items() if body and not body.required and argument.place == "body"
    ]
    # Policy reads an omitted argument as its default. That is wrong for a PATCH, or a body that is left out.
    translator = SchemaTranslator(document, keep_defaults=route.method != "PATCH" and not optional)
    schema: JsonObject = {
        "type": "object",
        "properties": {name: translator.translate(argument.schema) for name, argument in inputs.items()},
        "required": [name for name, argument in inputs.items() if argument.required and name not in optional],
        "additionalProperties": False,
    }
    needed = [name for name in optional if inputs[name].required]
    dependent = {
        name: others for name in optional if (others := [other for other in needed if other != name])
    }
    extras = {"dependentRequired": dependent, "$defs": translator.definitions()}
    return schema | {key: value for key, value in extras.items() if value}


def _description(route: SpecRoute) -> str:
    texts = (route.operation.get(key, route.item.get(key)) for key in ("summary", "description"))
    prose = "\n\n".join(dict.fromkeys(text.strip() for text in texts if isinstance(text, str)))
    # With the route in it, the pin also notices an operationId that has moved to another route.
    return jsondata.clean_text(f"{jsondata.cut(prose, _DESCRIPTION_BYTES)}\n\n{route}".strip())
