"""Reads a server's list of tools. Each is judged alone, since the SDK refuses a page for one faulty tool."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import mcp_types as types
from mcp import Client
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from sayso.jsondata import Json, JsonObject
from sayso_workers.sources.base import SourceUnavailable
from sayso_workers.sources.outcomes import bounded

MOST_PAGES = 200
_FAULTS = "sayso/faults"

Listing = Mapping[str, types.Tool | str]
"""Each tool by its name, or a sentence on why it cannot be used."""


async def read_pages(client: Client) -> Listing:
    """Return every tool of a client that has `set_faults_aside` as its middleware."""
    tools: dict[str, types.Tool | str] = {}
    cursor: str | None = None
    followed: set[str | None] = {None}
    for _ in range(MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= (page.meta or {})[_FAULTS] | {tool.name: tool for tool in page.tools}
        # An empty cursor is a cursor. But some servers give the same one for ever, instead of none.
        if (cursor := page.next_cursor) in followed:
            return tools
        followed.add(cursor)
    raise SourceUnavailable(f"the list goes on past {MOST_PAGES} pages.")


async def set_faults_aside(message: Any, call_next: Callable[[Any], Awaitable[JsonObject]]) -> JsonObject:
    """Move each faulty tool of a page into the page's `_meta`, before the SDK validates the page."""
    page = await call_next(message)
    if message.method != "tools/list" or not isinstance(page.get("tools"), list):
        return page
    version = message.context.protocol_version
    empty_page: JsonObject = page | {"tools": [], "_meta": {}}
    validate_server_result(message.method, version, empty_page)
    sound, faults = [], {}
    for place, tool in enumerate(map(_mended, page["tools"]), 1):
        try:
            validate_server_result(message.method, version, empty_page | {"tools": [tool]})
            types.Tool.model_validate(tool, by_name=False)  # it has later revisions' fields too
            sound.append(tool)
        except ValidationError as error:
            name = tool.get("name") if isinstance(tool, dict) else None
            name = name if isinstance(name, str) else f"tool number {place}"
            faults[name] = bounded(f"The MCP server's description of {name} is faulty: {_cause(error)}.")
    return page | {"tools": sound, "_meta": {_FAULTS: faults}}


def _mended(tool: Json) -> Json:
    """Correct two common slips that have one meaning: a schema with no `type`, and null for "none"."""
    if not isinstance(tool, dict) or not isinstance(schema := tool.get("inputSchema"), dict):
        return tool
    unset = [key for key in ("required", "properties") if schema.get(key) is None]
    schema = {key: value for key, value in schema.items() if key not in unset}
    return tool | {"inputSchema": schema | {"type": schema.get("type", "object")}}


def _cause(error: ValidationError) -> str:
    """Say where the fault is, without quoting the server's values."""
    first = error.errors()[0]
    steps = first["loc"][2:] if first["loc"][:1] == ("tools",) else first["loc"]
    place = ".".join(map(str, steps[:2])) or "the entry"
    return f"{place} is missing" if first["type"] == "missing" else f"{place} is not as MCP requires"
