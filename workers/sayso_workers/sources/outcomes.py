"""Turns an attempt into an outcome of bounded size, for every kind of source."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from inspect import signature, unwrap
from itertools import islice
from time import monotonic
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import structlog
from jsonschema import ValidationError as SchemaError
from jsonschema import validators
from jsonschema.protocols import Validator
from pydantic import BaseModel, TypeAdapter, ValidationError
from referencing import Registry

from sayso import jsondata
from sayso.config.model import Limits
from sayso.errors import LimitExceeded
from sayso.json_validation import Fault, build_validator, faults_of, summarise
from sayso.jsondata import Json, JsonObject
from sayso.redaction import scrub
from sayso.times import finishes_within, on_own_thread
from sayso_workers.sources.base import Invocation, Outcome, Succeeded, Uncertain

T = TypeVar("T")

MESSAGE_BYTES = 4000
# An HTTP server or proxy gives these statuses for the connection, the request line or the headers, before
# it chooses a handler. A handler can give any other after a commit, if only by passing on another service's.
BEFORE_ANY_HANDLER = frozenset({407, 411, 414, 417, 421, 425, 426, 431})

log = structlog.get_logger()


def bounded(message: str) -> str:
    """Make someone else's text safe to store and show: remove secrets and bad characters, and shorten it."""
    message = scrub(message)  # first, or the cut could leave half of a secret
    kept = jsondata.cut(jsondata.clean_text(message[:MESSAGE_BYTES]), MESSAGE_BYTES)
    return kept if len(kept) == len(message) else f"{kept} [cut]"


def succeeded(result: Json, limits: Limits) -> Succeeded:
    if _is_plainly_too_large(result, limits):
        return too_large(limits)
    try:
        result = jsondata.clean(result, limits.json_depth)
        size = jsondata.byte_size(jsondata.compact_unicode(result))
    except LimitExceeded:
        return too_deep(limits)
    except ValueError:
        return not_json("it holds a number with too many digits")
    return too_large(limits) if size > limits.result_bytes else Succeeded(result)


def _is_plainly_too_large(result: Json, limits: Limits) -> bool:
    """Measure a result before it is cleaned, which takes several times as long."""
    try:
        text = jsondata.compact_unicode(result)
    except (ValueError, TypeError, RecursionError):
        return False
    # Cleaning replaces the six characters of an escaped NUL with three bytes.
    return jsondata.byte_size(text) - 3 * text.count("\\u0000") > limits.result_bytes


def from_text(text: str, limits: Limits, *, strict: bool, says_json: bool = False) -> Succeeded:
    """Read a result as JSON if it looks like JSON or claims to be, and otherwise keep it as text."""
    if says_json or text.lstrip().startswith(("{", "[", "null")):
        try:
            return succeeded(json.loads(text, strict=strict), limits)
        except RecursionError:
            return too_deep(limits)
        except ValueError:
            if says_json:
                return unusable("is not the JSON that it claims to be")
    return succeeded(text, limits)


def too_large(limits: Limits) -> Succeeded:
    return unusable(f"is larger than {limits.result_bytes} bytes (limits.result_bytes)")


def too_deep(limits: Limits) -> Succeeded:
    return unusable(f"is nested more than {limits.json_depth} levels deep (limits.json_depth)")


def not_json(reason: str) -> Succeeded:
    return unusable(f"cannot be written as JSON: {reason}")


def not_utf8() -> Succeeded:
    return unusable("holds bytes that are not UTF-8")


def outcome_by(
    deadline: float, attempt: Future[T], invocation: Invocation, judge: Callable[[T], Outcome]
) -> Outcome:
    """Wait for an attempt and judge its result. At the deadline, abandon it and report its end later."""
    if finishes_within(attempt, deadline - monotonic()):
        return judge(attempt.result())
    if (report := invocation.on_late_outcome) is not None:

        def report_late() -> None:
            try:
                report(judge(attempt.result()))
            except Exception as error:  # noqa: BLE001 - nobody waits on this thread
                log.error("late_outcome_lost", run_id=invocation.run_id, error=type(error).__name__)

        # Reporting may block, and the attempt may end on the shared loop.
        attempt.add_done_callback(lambda _: on_own_thread(report_late, "late-outcome"))
    return Uncertain(f"The tool did not answer within {round(invocation.timeout, 2):g}s.", ended=False)


def unusable(reason: str) -> Succeeded:
    return Succeeded(None, unusable=bounded(f"The tool ran, but its result {reason}."))


CHECK_SECONDS = 10.0
_MOST_FAULTS = 100
_BREAKS = "breaks the tool's own schema"
_MAP, _LIST, _SINGLE = "a map", "a list", "a single value"

_deadline: ContextVar[float] = ContextVar("deadline")


def schema_breach(result: Json, schema: JsonObject) -> Succeeded | None:
    """Return an unusable outcome if the result does not fit the output schema, and otherwise None."""
    _deadline.set(monotonic() + CHECK_SECONDS)
    try:
        breach = _breach(faults_of(_validator(json.dumps(schema)).iter_errors(result)))
        return unusable(f"{_BREAKS}: it has no structured content") if breach and result is None else breach
    except TimeoutError:
        return unusable("cannot be checked: the tool's output schema takes too long to apply")
    except Exception:  # noqa: BLE001 - a source wrote the schema, and a bad one can raise nearly anything
        return unusable("cannot be checked: the tool's output schema is broken")


class ReturnType:
    """Checks a result loosely against a function's return annotation, since working code is often loose.

    None always passes. A pydantic model is validated. Any other annotation settles only whether the result is
    a map, a list or a single value.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._kinds: set[str | None] = {None}
        self._adapter: TypeAdapter[Any] | None = None
        with suppress(Exception):  # it may name a type that is imported only for type checkers
            written = SimpleNamespace(__annotations__={"return": signature(function).return_annotation})
            promised = get_type_hints(written, getattr(unwrap(function), "__globals__", {}))["return"]
            options = get_args(promised) if get_origin(promised) in (Union, UnionType) else [promised]
            self._kinds = {
                _kind(get_origin(option) or option) for option in options if option is not NoneType
            } or {None}
            if _names_a_model(promised):
                self._adapter = TypeAdapter(promised)

    def breach(self, result: object, converted: Json) -> Succeeded | None:
        if result is None:
            return None
        if None not in self._kinds and (found := _kind(type(converted))) not in self._kinds:
            return _breach([((), f"must be {' or '.join(sorted(map(str, self._kinds)))}, not {found}")])
        try:
            if self._adapter is not None:
                self._adapter.validate_python(result, from_attributes=True)
        except ValidationError as error:
            return _breach((fault["loc"], f"does not fit ({fault['type']})") for fault in error.errors())
        return None


def _kind(annotation: object) -> str | None:
    if isinstance(annotation, type) and issubclass(annotation, Mapping):
        return _MAP
    if annotation in (list, tuple, set, frozenset):
        return _LIST
    return _SINGLE if annotation in (str, int, float, bool) else None


def _names_a_model(annotation: object) -> bool:
    is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return is_model or any(map(_names_a_model, get_args(annotation)))


def _breach(faults: Iterable[Fault]) -> Succeeded | None:
    # Scrubbed here, because the summary shortens long keys.
    scrubbed = (
        (tuple(scrub(part) if isinstance(part, str) else part for part in place) or ("it",), scrub(problem))
        for place, problem in islice(faults, _MOST_FAULTS)
    )
    summary = summarise(scrubbed, hidden=())
    return unusable(f"{_BREAKS}: {summary}") if summary else None


@lru_cache(maxsize=512)
def _validator(schema: str) -> Validator:
    """Build a validator that checks the deadline at each `$ref`, since a few can make it run for ever."""
    plain: Any = build_validator(json.loads(schema))

    def timed(follow: Callable[..., Iterator[SchemaError]]) -> Callable[..., Iterator[SchemaError]]:
        def follow_in_time(*arguments: Any) -> Iterator[SchemaError]:
            if monotonic() > _deadline.get():
                raise TimeoutError
            return follow(*arguments)

        return follow_in_time

    references = {name: timed(keyword) for name, keyword in plain.VALIDATORS.items() if name.startswith("$")}
    dialect = validators.extend(type(plain), references)  # type: ignore[no-untyped-call]
    validator: Validator = dialect(plain.schema, registry=Registry())
    return validator
