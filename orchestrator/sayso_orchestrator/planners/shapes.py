"""The type that `run.extract` or `run.investigate` asks for, as an object's schema and back."""

import json
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sayso.errors import BadInput
from sayso.jsondata import JsonObject, clean_text, cut, parse

_LISTED_PROBLEMS = 8
_PROBLEM_BYTES = 300


class Shape:
    def __init__(self, annotation: Any, max_depth: int) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(annotation)
        self._max_depth = max_depth
        schema = self._adapter.json_schema()
        # A tool's arguments are always an object.
        self._is_wrapped = schema.get("type") != "object"
        self.schema = _wrapped(schema) if self._is_wrapped else schema

    def read(self, text: str) -> Any:
        """Raises `BadInput`, with what the model should correct. Runs the workflow's own validators."""
        value = parse(text, self._max_depth)
        if self._is_wrapped:
            if not isinstance(value, dict) or "value" not in value:
                raise BadInput('Expected an object with the key "value".')
            value = value["value"]
        try:
            return self._adapter.validate_json(json.dumps(value))
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc'])) or 'value'}: {problem['msg']}."
                for problem in error.errors()[:_LISTED_PROBLEMS]
            )
            raise BadInput(" ".join(cut(clean_text(each), _PROBLEM_BYTES) for each in problems)) from None


def _wrapped(schema: JsonObject) -> JsonObject:
    definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    return {"type": "object", "properties": {"value": schema}, "required": ["value"], **definitions}
