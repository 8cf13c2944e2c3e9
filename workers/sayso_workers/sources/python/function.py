"""A typed function seen as a tool: its contract, its arguments from JSON, and its result as JSON."""

import dataclasses
import inspect
import json
from collections.abc import Callable, Mapping, Set
from functools import partial
from inspect import Parameter
from types import SimpleNamespace
from typing import Any, cast, get_args, get_type_hints

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from sayso.authoring import ToolContext
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject
from sayso.models.contract import Contract
from sayso_workers.sources.result_schemas import ReturnType


class PythonFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        """Raises if the function cannot be a tool, with the reason as the message."""
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("it yields, and a tool has to return its result")
        parameters = _typed_parameters(function)
        self._function = function
        self._context = parameters.pop(0) if parameters and _is_context(parameters[0]) else None
        self._arguments = _argument_adapter(parameters)
        schema = _without_titles(self._arguments.json_schema())
        self.contract = Contract(inspect.getdoc(function) or "", schema)
        self.returns = ReturnType(function)

    def bind(self, arguments: JsonObject, context: ToolContext) -> Callable[[], Any]:
        """The call, ready to make, with the arguments converted to their annotated types."""
        try:
            values = self._arguments.validate_json(json.dumps(arguments))
        except ValidationError as error:
            # Without the values: a fixed argument is hidden from the planner, who reads this.
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise BadInput(f"The arguments do not fit. {'; '.join(problems)}.") from None
        if self._context is None:
            return partial(self._function, **values)
        if self._context.kind is Parameter.KEYWORD_ONLY:
            return partial(self._function, **{**values, self._context.name: context})
        return partial(self._function, context, **values)


def to_json(value: object) -> Json:
    """Raises `UnicodeDecodeError` for bytes that are not text."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {str(to_json(key)): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, Set):
        # The same set must give the same result in every process, or a loop would go unnoticed.
        return sorted((to_json(item) for item in value), key=repr)
    if isinstance(value, bytes | bytearray):
        return value.decode()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return to_jsonable_python(value)


def _typed_parameters(function: Callable[..., Any]) -> list[Parameter]:
    parameters = inspect.signature(function).parameters.values()
    # The return annotation is left out: it may name a type imported only for type checkers.
    written = {each.name: each.annotation for each in parameters if each.annotation is not Parameter.empty}
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    hints = get_type_hints(SimpleNamespace(__annotations__=written), namespace, include_extras=True)
    return [each.replace(annotation=hints.get(each.name, Any)) for each in parameters]


def _is_context(parameter: Parameter) -> bool:
    return ToolContext in (parameter.annotation, *get_args(parameter.annotation))


def _argument_adapter(parameters: list[Parameter]) -> TypeAdapter[dict[str, Any]]:
    """Validates as a call to a stand-in, so that bad arguments are never confused with the tool's errors."""
    for each in parameters:
        if _is_context(each):
            # Anywhere else it would be an argument, and the planner could name any tenant or person.
            raise TypeError(f"{each.name} is a ToolContext, so it has to be the first parameter")
        if each.kind in (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL):
            raise TypeError(f"its parameter {each.name} cannot be passed by name")

    def collect(**values: Any) -> dict[str, Any]:
        return values

    by_name = [each.replace(kind=max(each.kind, Parameter.KEYWORD_ONLY)) for each in parameters]
    vars(collect)["__signature__"] = inspect.Signature(by_name)
    collect.__annotations__ = {each.name: each.annotation for each in parameters}
    return TypeAdapter(cast(Any, collect))


def _without_titles(schema: Json) -> Json:
    """Pydantic's titles only repeat names, and cost tokens at every step."""
    if isinstance(schema, list):
        return [_without_titles(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "patternProperties", "$defs"):
            kept[keyword] = {name: _without_titles(inner) for name, inner in value.items()}
        elif keyword in ("default", "const", "enum", "examples", "discriminator"):
            kept[keyword] = value
        elif keyword != "title":
            kept[keyword] = _without_titles(value)
    return kept
