"""What an operation takes: its parameters and its body, each as a value that a caller may give."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

from sayso.jsondata import Json, JsonObject
from sayso_workers.sources.openapi.document import Document, as_list, as_map, required_names
from sayso_workers.sources.openapi.file import BadSpec
from sayso_workers.sources.openapi.routes import Route

FORM = "application/x-www-form-urlencoded"
TEXT = "text/plain"
JSON_TYPE = re.compile(r"application/(?:[\w.+-]+\+)?json|text/json", re.ASCII)
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")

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
    """One of OpenAPI's, or `json`."""
    explode: bool = True


@dataclass(frozen=True)
class Body:
    media_type: str
    required: bool
    inputs: list[Input] = field(default_factory=list)


def parameters_of(document: Document, route: Route, host_headers: Collection[str]) -> Iterator[Input]:
    """`host_headers` are those that the configuration sets, in lower case."""
    declared: dict[tuple[str, str], JsonObject] = {}
    for owner in (route.item, route.operation):
        for each in as_list(owner.get("parameters"), "parameters"):
            parameter = document.resolved(each, "a parameter")
            place, name = parameter.get("in"), parameter.get("name")
            if not isinstance(name, str) or place not in ("path", "query", "header", "cookie"):
                raise BadSpec(f"the parameter {name} needs a name, and `in` path, query, header or cookie")
            declared[place, name.lower() if place == "header" else name] = parameter
    for name in route.variables:
        yield _parameter(
            document, declared.get(("path", name), {"in": "path", "name": name}) | {"required": True}
        )
    yield from (_parameter(document, each) for (place, _), each in declared.items() if place == "query")
    for (place, name), each in declared.items():
        if place == "header" and name not in host_headers and _is_offered(document, name, each):
            yield _parameter(document, each)
        elif place == "cookie" and each.get("required") is True and "cookie" not in host_headers:
            raise BadSpec(f"it needs the cookie {name}, so set Cookie in the source's `headers`")


def body_of(document: Document, route: Route) -> Body | None:
    body = document.resolved(route.operation.get("requestBody"), "requestBody")
    required = body.get("required") is True
    content = as_map(body.get("content"), "the body's content")
    if not content or (route.is_safe and not required):
        return None
    media_type, media = _choose_media(document, content)
    schema = {"type": "string"} if media_type == TEXT else media.get("schema")
    fields = _fields(document, schema)
    if fields is None:
        return Body(media_type, required, [Input("body", None, _described(schema, body), required)])
    encodings = as_map(media.get("encoding"), "encoding") if media_type == FORM else {}
    inputs = [
        Input("body", name, member, needed, *_style(as_map(encodings.get(name), "encoding"), "query", name))
        for name, member, needed in fields
    ]
    return Body(media_type, required, inputs)


def _parameter(document: Document, parameter: JsonObject) -> Input:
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


def _is_offered(document: Document, name: str, header: JsonObject) -> bool:
    if name in _PRECONDITIONS:
        return True
    if header.get("required") is not True or name in _IGNORED_HEADERS:
        return False
    if not _HEADER_NAME.fullmatch(name):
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


def _choose_media(document: Document, content: JsonObject) -> tuple[str, JsonObject]:
    offered = {key.partition(";")[0].strip().lower(): media for key, media in content.items()}
    for kind in ("application/json", *filter(JSON_TYPE.fullmatch, offered), FORM, "*/*", TEXT):
        if kind in offered:
            return "application/json" if kind == "*/*" else kind, document.resolved(
                offered[kind], "the body's content"
            )
    raise BadSpec(f"its body is {', '.join(offered)}, and only JSON, URL-encoded forms and text can be sent")


def _fields(document: Document, schema: Json) -> list[tuple[str, Json, bool]] | None:
    """The name, schema and need of each field, if the body is an object whose fields are all named."""
    if isinstance(schema, dict) and "properties" not in schema:
        branches = [each for each in as_list(schema.get("anyOf"), "anyOf") if each != {"type": "null"}]
        schema = branches[0] if len(branches) == 1 else schema
    parts = document.conjuncts(schema)
    members: dict[str, list[Json]] = {}
    for part in parts:
        kind, others = part.get("type", "object"), part.get("additionalProperties")
        is_object = "object" in (kind if isinstance(kind, list) else [kind])
        if not is_object or part.keys() & _NOT_FLAT or (others and isinstance(others, dict)):
            return None
        for name, member in as_map(part.get("properties"), "properties").items():
            members.setdefault(name, []).append(member)
    if not members and not any(part.get("additionalProperties") is False for part in parts):
        return None
    required = [name for part in parts for name in required_names(part)]
    members |= {name: [{}] for name in required if name not in members}
    read_only = document.read_only_names(schema)
    return [
        (name, each[0] if len(each) == 1 else {"allOf": each}, name in required)
        for name, each in members.items()
        if name not in read_only
    ]
