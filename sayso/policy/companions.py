"""What a write's `lookup` or `precheck` is asked."""

from sayso.config.tools import Companion, Tool
from sayso.jsondata import Json, JsonObject
from sayso.models.contract import Contract
from sayso.paths import EVERY, MISSING, split_path, values_at
from sayso.policy.arguments import reading_schema, schema_of


def arguments_for(companion: Companion, contract: Contract, read: Tool, of_write: JsonObject) -> JsonObject:
    """Raises `BadInput` if the read's schema is broken."""
    if companion.args is not None:
        return picked(of_write, companion.args)
    with reading_schema():
        declared = set(schema_of(contract).names) - read.fixed.keys()
    return {name: value for name, value in of_write.items() if name in declared}


def picked(value: Json, paths: dict[str, str]) -> JsonObject:
    chosen = {}
    for name, path in paths.items():
        if found := [each for each in values_at(value, path) if each is not MISSING]:
            chosen[name] = found if EVERY in split_path(path) else found[0]
    return chosen
