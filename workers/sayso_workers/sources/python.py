"""Tools from a file or module of plain Python functions."""

import asyncio
import dataclasses
import inspect
import json
import threading
import traceback
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence, Set
from concurrent.futures import Future
from functools import partial
from inspect import Parameter
from pathlib import Path
from time import monotonic
from types import ModuleType, SimpleNamespace
from typing import Any, cast, get_args, get_type_hints

import structlog
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from sayso import redaction
from sayso.authoring import ToolContext
from sayso.config.model import Limits
from sayso.errors import BadInput, ToolError
from sayso.jsondata import Json, JsonObject
from sayso.models import Contract
from sayso.times import finishes_within, on_own_thread
from sayso.usercode import load_module
from sayso_workers.sources import base, outcomes
from sayso_workers.sources.outcomes import ReturnType, bounded


class PythonFunction:
    """A typed function as a tool: its contract, and its arguments read from JSON."""

    def __init__(self, function: Callable[..., Any]) -> None:
        """Raises if the function cannot be a tool, with the reason as the message."""
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("it yields, and a tool has to return its result")
        parameters = _typed_parameters(function)
        self._function = function
        self._context = parameters.pop(0) if parameters and _is_context(parameters[0]) else None
        self._arguments = _argument_adapter(parameters)
        self.contract = Contract.with_titles_apart(
            inspect.getdoc(function) or "", self._arguments.json_schema()
        )
        self.returns = ReturnType(function)

    def bind(self, arguments: JsonObject, context: ToolContext) -> Callable[[], Any]:
        """Return the call, ready to make, with the arguments converted to their annotated types."""
        try:
            values = self._arguments.validate_json(json.dumps(arguments))
        except ValidationError as error:
            # Without the values: a fixed argument is hidden from the planner, who reads this.
            problems = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            raise BadInput(f"The arguments do not fit. {'; '.join(problems)}.") from None
        if self._context is None:
            return partial(self._function, **values)
        if self._context.kind is Parameter.KEYWORD_ONLY:
            return partial(self._function, **{**values, self._context.name: context})
        return partial(self._function, context, **values)


def to_json(value: object) -> Json:
    """Convert a result to JSON values. Raises `UnicodeDecodeError` for bytes that are not text."""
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
    written = {
        parameter.name: parameter.annotation
        for parameter in parameters
        if parameter.annotation is not Parameter.empty
    }
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    hints = get_type_hints(SimpleNamespace(__annotations__=written), namespace, include_extras=True)
    return [parameter.replace(annotation=hints.get(parameter.name, Any)) for parameter in parameters]


def _is_context(parameter: Parameter) -> bool:
    return ToolContext in (parameter.annotation, *get_args(parameter.annotation))


def _argument_adapter(parameters: list[Parameter]) -> TypeAdapter[dict[str, Any]]:
    """Validate arguments against a stand-in, so that bad ones are not confused with the tool's errors."""
    for parameter in parameters:
        if _is_context(parameter):
            # Anywhere else it would be an argument, and the planner could name any tenant or person.
            raise TypeError(f"{parameter.name} is a ToolContext, so it has to be the first parameter")
        if parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL):
            raise TypeError(f"its parameter {parameter.name} cannot be passed by name")

    def collect(**values: Any) -> dict[str, Any]:
        return values

    by_name = [
        parameter.replace(kind=max(parameter.kind, Parameter.KEYWORD_ONLY)) for parameter in parameters
    ]
    vars(collect)["__signature__"] = inspect.Signature(by_name)
    collect.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return TypeAdapter(cast(Any, collect))


IMPORT_SECONDS = 30.0

log = structlog.get_logger()


class PythonSource:
    def __init__(
        self, reference: str, settings: Mapping[str, Any], *, tenant_id: str, folder: Path, limits: Limits
    ) -> None:
        self._reference = reference
        self._settings = settings
        self._tenant_id = tenant_id
        self._folder = folder
        self._limits = limits
        self._lock = threading.Lock()
        self._import: Future[ModuleType] | None = None
        self._import_deadline = 0.0
        self._functions: dict[str, PythonFunction | str] = {}

    def describe(self, names: Collection[str]) -> Mapping[str, Contract | str]:
        self._read_settings()
        module = self._module(IMPORT_SECONDS)
        functions = {name: self._function(module, name) for name in names}
        return {
            name: function if isinstance(function, str) else function.contract
            for name, function in functions.items()
        }

    def discover(self) -> Sequence[base.Offer]:
        module = self._module(IMPORT_SECONDS)
        names = [name for name, value in list(vars(module).items()) if _is_own_function(name, value, module)]
        return [base.Offer(name, contract, None, False) for name, contract in self.describe(names).items()]

    def call(self, invocation: base.Invocation) -> base.Outcome:
        deadline = monotonic() + invocation.timeout
        try:
            settings = self._read_settings()
            function = self._function(self._module(invocation.timeout), invocation.name)
        except base.SourceUnavailable as error:
            return base.Failed(str(error), transient=True)
        if isinstance(function, str):
            return base.Failed(function)
        if monotonic() >= deadline:
            return base.Failed("No time was left to call the tool.", transient=True)
        context = ToolContext(
            tenant=self._tenant_id,
            person=invocation.person,
            run_id=invocation.run_id,
            idempotency_key=invocation.idempotency_key,
            settings=settings,
        )
        try:
            attempt = on_own_thread(lambda: self._attempt(function, invocation, context), "python-tool")
        except RuntimeError:
            return base.Failed("The worker could not start a thread for the tool.", transient=True)
        return outcomes.outcome_by(deadline, attempt, invocation, judge=lambda outcome: outcome)

    def close(self) -> None:
        """Nothing is held open, and a thread cannot be stopped."""

    def _read_settings(self) -> Any:
        """Return the settings for one call. An evaluation's fixtures override this."""
        return _expanded(self._settings)

    def _module(self, seconds: float) -> ModuleType:
        with self._lock:
            # All callers wait on one import, so one that hangs costs one thread.
            if self._import is None or (self._import.done() and self._import.exception()):
                self._import = on_own_thread(
                    lambda: load_module(self._reference, self._folder, self._tenant_id), "python-import"
                )
                self._import_deadline = monotonic() + IMPORT_SECONDS
            loading, seconds = self._import, min(seconds, self._import_deadline - monotonic())
        if not finishes_within(loading, seconds):
            raise base.SourceUnavailable(f"{self._reference} is taking too long to import.")
        if (error := loading.exception()) is not None:
            raise base.SourceUnavailable(_why_not_loaded(error))
        return loading.result()

    def _function(self, module: ModuleType, name: str) -> PythonFunction | str:
        function = vars(module).get(name)
        if not callable(function) or isinstance(function, type):
            return bounded(f"{self._reference} has no function named {name}.")
        if name not in self._functions:
            try:
                self._functions[name] = PythonFunction(function)
            except Exception as error:  # noqa: BLE001 - annotations are code, and can raise anything
                reason = str(error).partition("\n")[0].removesuffix(".")
                self._functions[name] = bounded(f"{name} in {self._reference} cannot be a tool: {reason}.")
        return self._functions[name]

    def _attempt(
        self, function: PythonFunction, invocation: base.Invocation, context: ToolContext
    ) -> base.Outcome:
        try:
            call = function.bind(invocation.arguments, context)
        except (BadInput, ToolError) as error:
            return base.Failed(bounded(str(error)))
        except BaseException as error:  # noqa: BLE001 - from a validator, so the tool has not run
            return base.Failed(f"Checking the arguments raised {self._log_crash(error, invocation)}.")
        try:
            result = call()
            if inspect.isawaitable(result):
                result = asyncio.run(_awaited(result))
        except ToolError as error:
            return base.Failed(bounded(str(error)) or "The tool refused the call.")
        except BaseException as error:  # noqa: BLE001 - even sys.exit() in a tool ends only this call
            return base.Uncertain(f"The tool raised {self._log_crash(error, invocation)}.")
        try:
            converted = to_json(result)
            return function.returns.breach(result, converted) or outcomes.succeeded(converted, self._limits)
        except UnicodeDecodeError:
            return outcomes.not_utf8()
        except RecursionError:
            return outcomes.too_deep(self._limits)
        except BaseException as error:  # noqa: BLE001 - serialisers are the operator's code too
            reason = str(error) if str(error).startswith("Unable to serialize unknown type") else None
            return outcomes.not_json(reason or f"converting it raised {self._log_crash(error, invocation)}")

    def _log_crash(self, error: BaseException, invocation: base.Invocation) -> str:
        """Log the type and place, and return the type. The text may hold a secret, so it goes nowhere."""
        frames = traceback.extract_tb(error.__traceback__)[1:]
        log.warning(
            "python_tool_raised",
            tenant=self._tenant_id,
            run_id=invocation.run_id,
            tool=invocation.name,
            error=type(error).__name__,
            at=[f"{frame.filename}:{frame.lineno}" for frame in frames[-10:]],
        )
        return bounded(type(error).__name__)


def _why_not_loaded(error: BaseException) -> str:
    """Describe a failed import. The loader's own message is cut short, which could leave half a secret."""
    message, raised = str(error), str(error.__cause__ or "")
    if raised not in message and (hidden := redaction.scrub(raised)) != raised:
        return bounded(f"{message.partition(': ')[0]}: {type(error.__cause__).__name__}: {hidden}")
    return bounded(message)


def _is_own_function(name: str, value: object, module: ModuleType) -> bool:
    """Return whether a function is public and defined in this module, not just imported by it."""
    is_public_function = inspect.isroutine(value) and not name.startswith("_")
    return is_public_function and getattr(value, "__module__", None) == module.__name__


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


def _expanded(value: Any) -> Any:
    """Read the variables in settings into a fresh copy, so that no call changes what the next one sees."""
    if isinstance(value, str):
        return base.read_setting(value)
    if isinstance(value, Mapping):
        return {key: _expanded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_expanded(item) for item in value]
    return value
