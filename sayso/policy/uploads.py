"""How a tool's argument names a file that came with the run's question.

A planner gives the file's id. The gate turns that into the file's handle, `id/name`, so every card shows the
name. The bytes under an id never change, so an approval of the arguments is also an approval of the bytes.
"""

from collections.abc import Mapping

from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject
from sayso.models import Contract, RunState, content_keys

FILE_SCHEMA: JsonObject = {"type": "string", "format": "sayso-file"}


def handles_of(state: RunState) -> dict[str, str]:
    """Return the handle of each of the run's own files, by id."""
    attached = state.get(content_keys.ATTACHMENTS) or ()
    return {item["file"]: f"{item['file']}/{item['name']}" for item in attached if item.get("file")}


def with_handles(arguments: JsonObject, contract: Contract, handles: Mapping[str, str]) -> JsonObject:
    """Replace each file's id by its handle. Raises `BadInput` if the run has no such file."""

    def handle(name: str, value: Json) -> Json:
        if isinstance(value, list):
            return [handle(name, item) for item in value]
        if not isinstance(value, str) or (file_id := value.partition("/")[0]) not in handles:
            known = f"Give one of: {', '.join(handles)}" if handles else "None came with it"
            raise BadInput(f"{name} must be the id of a file that came with this question. {known}.")
        return handles[file_id]

    schemas = contract.parameters.get("properties")
    return {
        name: handle(name, value) if isinstance(schemas, dict) and _takes_files(schemas.get(name)) else value
        for name, value in arguments.items()
    }


def _takes_files(schema: Json) -> bool:
    parts = (schema, schema.get("items")) if isinstance(schema, dict) else ()
    return any(isinstance(part, dict) and part.get("format") == FILE_SCHEMA["format"] for part in parts)
