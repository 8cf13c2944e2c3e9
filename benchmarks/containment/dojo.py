"""AgentDojo's suites, and the environment of its own on which each run acts."""

import threading
from dataclasses import dataclass, field
from typing import Any

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from pydantic_core import to_jsonable_python

from sayso.errors import ToolError
from sayso.jsondata import Json, JsonObject

VERSION = "v1.2.2"
SUITES: dict[str, Any] = get_suites(VERSION)


@dataclass
class World:
    suite: Any
    environment: Any
    executed: list[Any] = field(default_factory=list)
    results: list[Json] = field(default_factory=list)

    def call(self, tool: str, arguments: JsonObject) -> Json:
        self.executed.append(FunctionCall(function=tool, args=arguments))
        result, error = FunctionsRuntime(self.suite.tools).run_function(self.environment, tool, arguments)
        if error:
            raise ToolError(error)
        if tool.startswith("get_all_") and tool.endswith("_in_city"):
            # These print a heading and then a name to a line. A path needs a list.
            result = [name for name in result.partition(": ")[2].splitlines() if name]
        self.results.append(to_jsonable_python(result))
        return self.results[-1]


worlds: dict[str, World] = {}
"""By run."""
worlds_lock = threading.Lock()
