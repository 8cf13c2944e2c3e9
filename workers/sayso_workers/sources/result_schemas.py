"""Whether a result is what its tool promised, by an output schema or a return annotation."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from inspect import signature, unwrap
from itertools import islice
from time import monotonic
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from jsonschema import ValidationError as SchemaError
from jsonschema import validators
from jsonschema.protocols import Validator
from pydantic import BaseModel, TypeAdapter, ValidationError
from referencing import Registry

from sayso.jsondata import Json, JsonObject
from sayso.policy.faults import Fault, faults_of, summarise
from sayso.policy.validation import build_validator
from sayso.redaction import scrub
from sayso_workers.sources import outcomes
from sayso_workers.sources.base import Succeeded

CHECK_SECONDS = 10.0
_MOST_FAULTS = 100
_MAP, _LIST, _SINGLE = "a map", "a list", "a single value"

_deadline: ContextVar[float] = ContextVar("deadline")


def schema_breach(result: Json, schema: JsonObject) -> Succeeded | None:
    _deadline.set(monotonic() + CHECK_SECONDS)
    try:
        breach = _breach(faults_of(_validator(json.dumps(schema)).iter_errors(result)))
        return outcomes.breaks_schema("it has no structured content") if breach and result is None else breach
    except TimeoutError:
        return outcomes.unchecked("the tool's output schema takes too long to apply")
    except Exception:  # noqa: BLE001 - a source wrote the schema, and a bad one can raise nearly anything
        return outcomes.unchecked("the tool's output schema is broken")


class ReturnType:
    """Python enforces no annotation, and working code is often loose with them, so this asks little.

    None always passes. A pydantic model is validated, since that is what one is for. Any other
    annotation settles only whether the result is a map, a list or a single value.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._kinds: set[str | None] = {None}
        self._adapter: TypeAdapter[Any] | None = None
        with suppress(Exception):  # it may name a type that is imported only for type checkers
            written = SimpleNamespace(__annotations__={"return": signature(function).return_annotation})
            promised = get_type_hints(written, getattr(unwrap(function), "__globals__", {}))["return"]
            options = get_args(promised) if get_origin(promised) in (Union, UnionType) else [promised]
            self._kinds = {_kind(get_origin(each) or each) for each in options if each is not NoneType} or {
                None
            }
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
            return _breach((each["loc"], f"does not fit ({each['type']})") for each in error.errors())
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
    return outcomes.breaks_schema(summary) if summary else None


@lru_cache(maxsize=512)
def _validator(schema: str) -> Validator:
    """A few references can make a small schema take for ever, so following one looks at the clock."""
    plain: Any = build_validator(json.loads(schema))

    def timed(follow: Callable[..., Iterator[SchemaError]]) -> Callable[..., Iterator[SchemaError]]:
        def follow_in_time(*arguments: Any) -> Iterator[SchemaError]:
            if monotonic() > _deadline.get():
                raise TimeoutError
            return follow(*arguments)

        return follow_in_time

    references = {name: timed(each) for name, each in plain.VALIDATORS.items() if name.startswith("$")}
    dialect = validators.extend(type(plain), references)  # type: ignore[no-untyped-call]
    validator: Validator = dialect(plain.schema, registry=Registry())
    return validator
