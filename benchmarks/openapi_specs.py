"""How many operations of real specs load, and can be called: `python -m benchmarks.openapi_specs FOLDER`.

Each JSON or YAML file in the folder is a spec. So is each one directly in a subfolder that says `openapi`,
for specs that are split over files. Every request goes to a stand-in on loopback.
"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from sayso.config.model import Limits
from sayso.config.tools import SourceConfig, Tool
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject
from sayso.policy.arguments import finalize
from sayso.policy.uploads import FILE_SCHEMA
from sayso_workers.sources.base import Invocation, SourceUnavailable, Succeeded
from sayso_workers.sources.openapi.operations import Input, Operation
from sayso_workers.sources.openapi.source import OpenApiSource
from tests.integration.openapi.servers import Scripted

_HANDLE, _CONTENT = "file_1/sample.txt", "the sample's bytes"
_SAMPLES: JsonObject = {"integer": 1, "number": 1, "boolean": True, "null": None}
_DEEPEST = 12


def specs_in(folder: Path) -> Iterator[Path]:
    for path in sorted([*folder.glob("*"), *folder.glob("*/*")]):
        if path.suffix in (".json", ".yaml", ".yml") and (
            path.parent == folder or re.search(rb'(?m)^\W*openapi"?:', path.read_bytes())
        ):
            yield path


def sample(schema: JsonObject, definitions: JsonObject, depth: int = 0) -> Json:
    """Make a value with only what is required. It may not fit: only simple patterns are read."""
    if depth > _DEEPEST or schema.get("format") == FILE_SCHEMA["format"]:
        return None if depth > _DEEPEST else _HANDLE
    schema = _merged(schema, definitions, depth)
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return choices[0]
    kind = schema.get("type", "object" if "properties" in schema else "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        members = schema.get("properties", {})
        return {name: sample(members.get(name, {}), definitions, depth + 1) for name in schema["required"]}
    if kind == "array":
        return [sample(schema.get("items") or {}, definitions, depth + 1)] * (schema.get("minItems") or 1)
    return _text(schema) if kind == "string" else schema.get("minimum", _SAMPLES[kind])


def _text(schema: JsonObject) -> str:
    """Make a text of the least length, or an id for a pattern such as `^(SM|MM)[0-9a-f]{32}$`."""
    if shape := re.fullmatch(r"\^\(?(\w*)[\w|]*\)?\[0-9[\w-]*\]\{(\d+)\}\$", schema.get("pattern", "")):
        return shape[1] + "7" * int(shape[2])
    return "7" * int(schema.get("minLength") or 1)


def _merged(schema: JsonObject, definitions: JsonObject, depth: int) -> JsonObject:
    """Fold a schema's `$ref`, its `allOf` and the first branch of its `anyOf` into it."""
    parts = [*schema.get("allOf", ()), *schema.get("anyOf", ())[:1]]
    if "$ref" in schema:
        parts.append(definitions[schema["$ref"].rpartition("/")[2]])
    merged: JsonObject = {"required": []}
    for part in [*(_merged(part, definitions, depth + 1) for part in parts if depth <= _DEEPEST), schema]:
        joined: JsonObject = {"required": [*merged["required"], *part.get("required", ())]}
        if "properties" in part:
            joined["properties"] = merged.get("properties", {}) | part["properties"]
        merged |= part | joined
    return merged


def _query_names(field: Input, value: Json) -> list[str]:
    if field.place != "query":
        return []
    return (
        list(value)
        if isinstance(value, dict) and field.explode and field.style == "form"
        else [str(field.name)]
    )


def try_call(source: OpenApiSource, name: str, operation: Operation, api: Scripted) -> str:
    """Call an operation, and return `arrived`, `no sample`, or what went wrong."""
    schema, tool = operation.contract.parameters, Tool(source="api", effect="read")
    try:
        proposed = sample(schema, schema.get("$defs", {}))
        arguments = finalize(proposed, operation.contract, tool, tenant_id="a", person="a", defaults=False)
    except BadInput:
        return "no sample"
    api.requests.clear()
    outcome = source.call(
        Invocation(
            name=name,
            arguments=arguments,
            person="a",
            run_id="run",
            is_write=not operation.route.is_safe,
            idempotency_key="key",
            timeout=30,
            files={_HANDLE: _CONTENT.encode()},
        )
    )
    if not isinstance(outcome, Succeeded):
        return outcome.message
    (request,) = api.requests
    method, target = request.line.split()
    url = urlsplit(target)
    names = {name.partition("[")[0] for name in parse_qs(url.query, keep_blank_values=True)}
    sent = [(operation.inputs[name], value) for name, value in arguments.items() if value not in ({}, None)]
    in_body = {field.name: value for field, value in sent if field.place == "body" and field.name}
    is_json = "json" in request.headers.get("content-type", "")
    checks = [
        method == operation.route.method and operation.route.matches(url.path),
        all(key.partition("[")[0] in names for field, value in sent for key in _query_names(field, value)),
        all(field.name in request.headers for field, _ in sent if field.place == "header"),
        all(_CONTENT in request.body for field, _ in sent if field.style == "file"),
        all(json.loads(request.body)[key] == value for key, value in in_body.items() if is_json),
    ]
    return "arrived" if all(checks) else f"arrived wrong: {operation.route}"


def measure(spec: Path, headers: dict[str, str], api: Scripted) -> str:
    declared = SourceConfig(openapi=spec.name, base_url=api.url, headers=headers)
    source = OpenApiSource(declared, folder=spec.parent, limits=Limits())
    try:
        offers = source.discover()
        found = source.operations([offer.name for offer in offers if not isinstance(offer.contract, str)])
        calls = Counter(
            try_call(source, name, each, api) for name, each in found.items() if isinstance(each, Operation)
        )
    except SourceUnavailable as error:
        return str(error)
    finally:
        source.close()
    causes = Counter(
        offer.contract.partition("cannot be a tool: ")[2]
        for offer in offers
        if isinstance(offer.contract, str)
    )
    return "\n".join(
        [
            f"{spec.name}: {len(found)} of {len(offers)} operations load",
            *(f"  {count} left out: {cause}" for cause, count in causes.most_common()),
            *(f"  {count} calls: {outcome}" for outcome, count in calls.most_common()),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--header", action="append", default=[], help="a header that an operator would set")
    options = parser.parse_args()
    with Scripted() as api:
        for spec in specs_in(options.folder.resolve()):
            print(measure(spec, dict.fromkeys(options.header, "1"), api), flush=True)


if __name__ == "__main__":
    main()
