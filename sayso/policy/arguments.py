"""Turns the arguments that a planner proposed into those that the tool will receive.

Equal values are normalised to one form, because a repeated write is recognised by its arguments. For
the same reason a call is judged with its defaults filled in, though only a Python tool is sent them.
"""

import copy
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

from sayso import jsondata
from sayso.config.model import Limits, Tenant
from sayso.config.tools import Companion, Tool
from sayso.errors import BadInput, LimitExceeded
from sayso.json_validation import Fault, by_path, faults_of, summarise
from sayso.jsondata import Json, JsonObject
from sayso.models import Contract
from sayso.paths import EVERY, MISSING, Place, is_at, split_path, values_at
from sayso.policy.conditions import skeleton
from sayso.policy.json_schema import Schema, ValueShape

FROM_PERSON = {"from": "person"}
FROM_TENANT = {"from": "tenant"}
FROM_KEY = {"from": "idempotency_key"}

_TENANT_KEY = re.compile(r"[\W_]*tenant[\W_]*(?:ids?[\W_]*)?")
# Past this a float no longer stands for one integer.
_LARGEST_EXACT_FLOAT = 2**53
_MOST_FAULTS = 200


class UnfitArguments(BadInput):
    def __init__(self, message: str, by_path: dict[str, str]) -> None:
        super().__init__(message)
        self.by_path = by_path


def read_arguments(raw: JsonObject | str, limits: Limits) -> JsonObject:
    """Parse the arguments into a copy that is safe to store and hash."""
    text = raw if isinstance(raw, str) else _as_text(raw, limits)
    if jsondata.byte_size(text) > limits.argument_bytes:
        raise LimitExceeded(f"The arguments are over {limits.argument_bytes} bytes (limits.argument_bytes).")
    arguments = jsondata.parse(text, limits.json_depth) if text.strip() else {}
    if not isinstance(arguments, dict):
        raise BadInput("The arguments must be one JSON object.")
    return arguments


def names_other_tenant(arguments: Json, tenant_id: str, exempt: Collection[str] = ()) -> bool:
    """Return whether an argument names another tenant, other than one at a path in `exempt`."""
    pending: list[tuple[Place, Json]] = [((), arguments)]
    while pending:
        place, value = pending.pop()
        if isinstance(value, list):
            pending.extend(
                ((*place, at), item) for at, item in enumerate(value) if isinstance(item, dict | list)
            )
        elif isinstance(value, dict):
            for key, inner in value.items():
                if not _is_tenant_key(str(key)) or any(is_at((*place, key), path) for path in exempt):
                    pending.append(((*place, key), inner))
                elif any(
                    item not in (tenant_id, None) for item in (inner if isinstance(inner, list) else [inner])
                ):
                    return True
    return False


def offered(contract: Contract, tool: Tool) -> Contract:
    """Return the contract as a planner sees it, without the arguments that the host sets."""
    if not tool.fixed:
        return contract
    with reading_schema():
        return _without(_ByDigest(contract.digest, contract), frozenset(tool.fixed))


def is_sent_defaults(tenant: Tenant, tool: str) -> bool:
    """Return True if the tool is sent its defaults. A server may read an omission as "no change"."""
    source = tenant.sources.get(tenant.tools[tool].source)
    return source is None or not (source.mcp or source.openapi)


def finalize(
    arguments: JsonObject,
    contract: Contract,
    tool: Tool,
    *,
    tenant_id: str,
    person: str,
    defaults: bool = True,
) -> JsonObject:
    """Check the arguments, and add the fixed ones, but not yet the idempotency key. Raises BadInput."""
    with reading_schema():
        schema = schema_of(contract)
        unknown = dict.fromkeys(name for name in arguments if name in tool.fixed or not schema.declares(name))
        refused: list[Fault] = [((name,), "is not an argument of this tool") for name in unknown]
        taken = {name: value for name, value in arguments.items() if name not in unknown}
        proposed = _normalised(taken, schema.root)
        fixed = fixed_values(tool, tenant_id=tenant_id, person=person)
        # The key stands in as text, so that a schema that requires it is content.
        keys = with_idempotency_key({}, tool, "")
        faults = faults_of(schema.validator.iter_errors({**proposed, **fixed, **keys}))
        not_of_keys = (fault for fault in faults if not fault[0] or fault[0][0] not in keys)
        unfit = list(islice(not_of_keys, _MOST_FAULTS))
        problems = [summarise(refused, hidden=()) if refused else "", summarise(unfit, hidden=fixed)]
        if any(problems):
            message = f"The arguments are not valid: {'; '.join(filter(None, problems))}."
            raise UnfitArguments(message, by_path([*refused, *unfit], hidden=fixed))
    chosen = {**proposed, **fixed}
    return with_defaults(chosen, contract, tool) if defaults else chosen


def with_defaults(arguments: JsonObject, contract: Contract, tool: Tool) -> JsonObject:
    """Fill in the default of each omitted argument, at any depth. Policy judges the result."""
    with reading_schema():
        complete = _with_defaults(arguments, schema_of(contract).root)
    return {name: value for name, value in complete.items() if tool.fixed.get(name) != FROM_KEY}


def only_declared(arguments: JsonObject, contract: Contract) -> JsonObject:
    """Drop the nested keys that the schema tolerates but does not declare."""
    with reading_schema():
        declared: JsonObject = _only_declared(arguments, schema_of(contract).root)
    return declared


def with_idempotency_key(arguments: JsonObject, tool: Tool, key: str) -> JsonObject:
    return {**arguments, **{name: key for name, value in tool.fixed.items() if value == FROM_KEY}}


def fixed_values(tool: Tool, *, tenant_id: str, person: str) -> JsonObject:
    fixed = {name: _normalised(value, None) for name, value in tool.fixed.items() if value != FROM_KEY}
    fixed |= {name: person for name, value in tool.fixed.items() if value == FROM_PERSON}
    return fixed | {name: tenant_id for name, value in tool.fixed.items() if value == FROM_TENANT}


def schema_of(contract: Contract) -> Schema:
    """Return the cached schema. It is parsed lazily, so use it inside `reading_schema`."""
    return _compiled(_ByDigest(contract.digest, contract))


@contextmanager
def reading_schema() -> Iterator[None]:
    """Turn any error into `BadInput`: a source's broken schema can make the libraries raise anything."""
    try:
        yield
    except BadInput:
        raise
    except RecursionError:
        raise BadInput("The arguments, or the tool's schema, are nested too deeply to check.") from None
    except Exception as error:
        raise BadInput("The tool's own schema is broken, which only an operator can mend.") from error


@dataclass(frozen=True)
class _ByDigest:
    """A cache key that compares contracts by digest, so that a reloaded contract still hits."""

    digest: str
    contract: Contract = field(compare=False)


@lru_cache(maxsize=2048)
def _compiled(key: _ByDigest) -> Schema:
    return Schema(key.contract.parameters)


@lru_cache(maxsize=2048)
def _without(key: _ByDigest, names: frozenset[str]) -> Contract:
    parameters = copy.deepcopy(key.contract.parameters)
    try:
        with reading_schema():
            nodes = Schema(parameters).top_nodes
    except BadInput:
        # `finalize` refuses each call to it. The planner's other tools still work.
        nodes = [parameters]
    for node in nodes:
        if isinstance(members := node.get("properties"), dict):
            node["properties"] = {name: member for name, member in members.items() if name not in names}
        if isinstance(node.get("dependentRequired"), dict):
            _drop_dependencies(node, names)
        if isinstance(node.get("required"), list):
            node["required"] = [name for name in node["required"] if name not in names]
    return Contract(key.contract.description, parameters)


def _drop_dependencies(node: JsonObject, fixed: frozenset[str]) -> None:
    """Remove fixed arguments from `dependentRequired`. What they need becomes plainly required."""
    needs = {
        name: others for name, others in node.pop("dependentRequired").items() if isinstance(others, list)
    }
    if always := [other for name, others in needs.items() if name in fixed for other in others]:
        node["required"] = list(dict.fromkeys([*node.get("required", ()), *always]))
    left = {name: [other for other in others if other not in fixed] for name, others in needs.items()}
    if left := {name: others for name, others in left.items() if others and name not in fixed}:
        node["dependentRequired"] = left


def _as_text(raw: Json, limits: Limits) -> str:
    jsondata.check(raw, limits.json_depth)
    try:
        return jsondata.compact_unicode(raw)
    except ValueError:
        raise BadInput("A number in the arguments has too many digits.") from None


def _is_tenant_key(key: str) -> bool:
    plain = skeleton(key)
    return "tenant" in plain and _TENANT_KEY.fullmatch(plain) is not None


def _normalised(value: Json, shape: ValueShape | None) -> Json:
    """Copy a value, with whole numbers as integers and without nulls that only repeat a default."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) <= _LARGEST_EXACT_FLOAT else value
    if not isinstance(value, dict | list):
        return value
    form = shape.form_of(value) if shape else None
    if isinstance(value, list):
        return [_normalised(item, form.item(index) if form else None) for index, item in enumerate(value)]
    return {
        name: _normalised(inner, form.member(name) if form else None)
        for name, inner in value.items()
        if not (inner is None and form and form.defaults.get(name, ...) is None)
    }


def _only_declared(value: Json, shape: ValueShape | None) -> Json:
    if shape is None or not isinstance(value, dict | list) or (form := shape.form_of(value)) is None:
        return value
    if isinstance(value, list):
        return [_only_declared(item, form.item(index)) for index, item in enumerate(value)]
    return {
        name: _only_declared(inner, form.member(name))
        for name, inner in value.items()
        if shape.declares(name)
    }


def _with_defaults(value: Json, shape: ValueShape | None) -> Json:
    form = shape.form_of(value) if shape and isinstance(value, dict | list) else None
    if form is None:
        return value
    if isinstance(value, list):
        return [_with_defaults(item, form.item(index)) for index, item in enumerate(value)]
    complete = dict(value)
    for name, default in form.defaults.items():
        if name not in complete and default is not None:
            complete[name] = _normalised(default, form.member(name))
    return {name: _with_defaults(inner, form.member(name)) for name, inner in complete.items()}


def arguments_for(companion: Companion, contract: Contract, read: Tool, of_write: JsonObject) -> JsonObject:
    """Build the arguments of a write's lookup or precheck. Raises `BadInput` on a broken schema."""
    if companion.args is not None:
        return picked(of_write, companion.args)
    with reading_schema():
        declared = set(schema_of(contract).names) - read.fixed.keys()
    return {name: value for name, value in of_write.items() if name in declared}


def picked(value: Json, paths: dict[str, str]) -> JsonObject:
    chosen = {}
    for name, path in paths.items():
        if found := [item for item in values_at(value, path) if item is not MISSING]:
            chosen[name] = found if EVERY in split_path(path) else found[0]
    return chosen
