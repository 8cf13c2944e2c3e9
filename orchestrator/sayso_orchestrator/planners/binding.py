"""Turns the text that a workflow's pattern captured into its function's arguments."""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from sayso.errors import BadInput
from sayso.jsondata import JsonObject


def bind(function: Callable[..., Any], captured: JsonObject) -> dict[str, Any]:
    """Raises `BadInput`, with a sentence for the asker. A group that matched nothing is None."""
    given = {name: value for name, value in captured.items() if value is not None}
    run, *parameters = inspect.signature(function).parameters.values()
    arguments: dict[str, Any] = {}
    for parameter in parameters:
        name = parameter.name
        if parameter.kind is parameter.VAR_KEYWORD:
            given.pop(run.name, None)
            return given | arguments
        if name in given:
            try:
                arguments[name] = _converter(function, parameter).validate_python(given[name])
            except ValidationError as error:
                raise BadInput(f"The question's {name} cannot be used: {error.errors()[0]['msg']}.") from None
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise BadInput(f"The workflow needs a value for {name}, and the question did not give one.")
    return arguments


def _converter(function: Callable[..., Any], parameter: inspect.Parameter) -> TypeAdapter[Any]:
    if parameter.annotation is parameter.empty:
        return TypeAdapter(Any)
    # Resolved alone, as the others may name types that are imported only for type checkers.
    alone = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    return TypeAdapter(get_type_hints(alone, namespace, include_extras=True)[parameter.name])
