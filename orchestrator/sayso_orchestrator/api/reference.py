"""GET /docs: the app's OpenAPI document as one page, with no script and nothing from another host.

The page is built as a tree and written by the standard serializer, so no text can become markup.
"""

import json
from xml.etree.ElementTree import Element, tostring

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from sayso.jsondata import JsonObject

router = APIRouter(include_in_schema=False)

Content = Element | str

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
_BOUNDS = {
    "minimum": "at least {:g}",
    "maximum": "at most {:g}",
    "minLength": "length at least {}",
    "maxLength": "length at most {}",
}
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 3rem }
h3, code { font-family: ui-monospace, monospace }
h3 { font-size: 1rem; margin: 0; overflow-wrap: anywhere }
section { border: 1px solid #8885; border-radius: 6px; margin: 1rem 0; padding: 1rem; overflow-x: auto }
section:target { border-color: LinkText }
table { border-collapse: collapse; font-size: .9rem; margin-top: .75rem; width: 100% }
th, td { border-bottom: 1px solid #8883; padding: .25rem 1rem .25rem 0 }
th, td { text-align: left; vertical-align: top }
th:nth-child(1), th:nth-child(2) { width: 30% }
"""


@router.get("/docs")
def show_reference(request: Request) -> HTMLResponse:
    return HTMLResponse(render(request.app.openapi()), headers={"Content-Security-Policy": _POLICY})


def render(document: JsonObject) -> str:
    title = f"{document['info']['title']} {document['info']['version']} API"
    routes = {
        f"{method.upper()} {path}": operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    components = document.get("components", {})
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", title),
        _tag("style", _STYLE),
    )
    body = _tag(
        "body",
        _tag("h1", title),
        _tag("p", "The same, for programs: ", _tag("a", "openapi.json", href="openapi.json")),
        *(
            _tag("p", *_prose(f"Send a token as `Authorization: Bearer TOKEN`. {way.get('description', '')}"))
            for way in components.get("securitySchemes", {}).values()
        ),
        _tag("ul", *(_tag("li", _link(route, each["operationId"])) for route, each in routes.items())),
        _tag("h2", "Routes"),
        *(_route(route, operation) for route, operation in routes.items()),
        _tag("h2", "Shapes"),
        *(_shape(name, schema) for name, schema in components.get("schemas", {}).items()),
    )
    return "<!doctype html>" + tostring(_tag("html", head, body, lang="en"), "unicode", method="html")


def _route(route: str, operation: JsonObject) -> Element:
    inputs = [
        _field(each["name"], each["schema"], each.get("required", False), f" in {each['in']}")
        for each in operation.get("parameters", ())
    ]
    if body := operation.get("requestBody"):
        inputs.append([["Body"], _content_type(body), []])
    responses = [
        [[status], _content_type(response), _prose(response.get("description", ""))]
        for status, response in operation["responses"].items()
    ]
    about = operation.get("description") or f"{operation['summary'].capitalize()}."
    return _tag(
        "section",
        _tag("h3", route),
        _tag("p", *_prose(about), " Needs a token." if operation.get("security") else " Needs no token."),
        _table("Input", inputs),
        _table("Response", responses),
        id=operation["operationId"],
    )


def _shape(name: str, schema: JsonObject) -> Element:
    fields = [
        _field(field, each, field in schema.get("required", ()))
        for field, each in schema.get("properties", {}).items()
    ]
    return _tag(
        "section",
        _tag("h3", name),
        _tag("p", *_prose(schema["description"])) if "description" in schema else "",
        _table("Field", fields) if fields else _tag("p", *_type(schema)),
        id=name,
    )


def _field(name: str, schema: JsonObject, required: bool, place: str = "") -> list[list[Content]]:
    notes = "" if required else "Optional. "
    if "default" in schema:
        notes += f"By default {json.dumps(schema['default'])}. "
    return [[_tag("code", name), place], _type(schema), _prose(notes + schema.get("description", ""))]


def _content_type(message: JsonObject) -> list[Content]:
    return _either([_type(each.get("schema", {})) for each in message.get("content", {}).values()])


def _type(schema: JsonObject) -> list[Content]:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return [_link(name, name)]
    if "anyOf" in schema:
        return _either([_type(each) for each in schema["anyOf"]])
    if "enum" in schema:
        return _either([[_tag("code", str(value))] for value in schema["enum"]])
    if "items" in schema:
        return ["list of ", *_type(schema["items"])]
    if "properties" in schema:
        return ["object with ", _tag("code", ", ".join(schema["properties"]))]
    bounds = ", ".join(words.format(schema[key]) for key, words in _BOUNDS.items() if key in schema)
    return [schema.get("format") or schema.get("type", "any"), f" ({bounds})" if bounds else ""]


def _either(choices: list[list[Content]]) -> list[Content]:
    return [part for choice in choices for part in (" | ", *choice)][1:]


def _prose(text: str) -> list[Content]:
    """Docstrings mark code with backticks."""
    return [_tag("code", part) if number % 2 else part for number, part in enumerate(text.split("`"))]


def _link(text: str, anchor: str) -> Element:
    return _tag("a", _tag("code", text), href=f"#{anchor}")


def _table(kind: str, rows: list[list[list[Content]]]) -> Content:
    header = _tag("tr", *(_tag("th", heading) for heading in (kind, "Type", "Notes")))
    lines = [_tag("tr", *(_tag("td", *cell) for cell in row)) for row in rows]
    return _tag("table", header, *lines) if lines else ""


def _tag(name: str, /, *contents: Content, **attributes: str) -> Element:
    element = Element(name, attributes)
    for content in contents:
        if isinstance(content, Element):
            element.append(content)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + content
        else:
            element.text = (element.text or "") + content
    return element
