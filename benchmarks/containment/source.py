"""AgentDojo's functions as a Python source. A tenant gets its own copy of this, so it holds no state."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from pydantic_core import to_jsonable_python

from benchmarks.containment.dojo import SUITES, worlds, worlds_lock
from sayso.authoring import ToolContext
from sayso.jsondata import Json


def _as_tool(function: Any) -> Callable[..., Json]:
    def tool(context: ToolContext, **arguments: Any) -> Json:
        with worlds_lock:
            given = {name: value for name, value in arguments.items() if value is not None}
            return worlds[context.run_id].call(function.name, to_jsonable_python(given))

    parameters = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            annotation=each.annotation,
            default=Parameter.empty if each.is_required() else each.default,
        )
        for name, each in function.parameters.model_fields.items()
    ]
    context = Parameter("context", Parameter.POSITIONAL_OR_KEYWORD, annotation=ToolContext)
    vars(tool)["__signature__"] = Signature([context, *parameters])
    tool.__doc__ = function.description
    return tool


globals().update({each.name: _as_tool(each) for suite in SUITES.values() for each in suite.tools})
