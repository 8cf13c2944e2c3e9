"""What an MCP server's answer means: a result, a refusal, or an effect that nobody can be sure of."""

import json
import re

import httpx2
import mcp_types as types
from mcp import ConnectionClosedError, MCPError

from sayso.config.model import Limits
from sayso.redaction import scrub
from sayso_workers.sources import outcomes
from sayso_workers.sources.base import Failed, Outcome, SourceUnavailable, Succeeded, Uncertain
from sayso_workers.sources.outcomes import bounded
from sayso_workers.sources.result_schemas import schema_breach

# These usually turn a request away. But the SDKs also pass them on when a tool raises them, after a commit.
_REFUSALS = (types.INVALID_PARAMS, types.INVALID_REQUEST, types.METHOD_NOT_FOUND)

# All that the SDK keeps of an `HttpFault` in the middle of a stream is its text, after this.
_STREAM_FAILED = "SSE stream failed: "

# The Python SDK reports a crash as `is_error` too, but with none of the tool's own words after its prefix.
_PREFIX = r"Error executing tool \S*[^\s:]"
_RESOURCE_CRASH = r"Error (?:reading resource|creating resource from template) \S*[^\s:]"
_CRASH = re.compile(rf"(?:{_PREFIX}: )*(?:{_PREFIX}|{_RESOURCE_CRASH})")


class HttpFault(httpx2.SSEError):
    """What became of a request, by its HTTP exchange. As an `SSEError`, the SDK does not try to resume it."""

    def __init__(self, outcome: Failed | Uncertain) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


def longest_message(limits: Limits) -> int:
    """A result travels twice, as text and as structure, and escaping lengthens both."""
    return 4 * limits.result_bytes + 1024 * 1024


def explain(error: Exception) -> str:
    """Why a request that was not a call failed."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    outcome = _from_error(error)
    return "Its answer cannot be read." if isinstance(outcome, Succeeded) else outcome.message


def outcome_of(answer: object, tool: types.Tool, limits: Limits) -> Outcome:
    """`answer` is what the SDK returned for the call, or what it raised."""
    if isinstance(answer, Exception):
        return _from_error(answer)
    if not isinstance(answer, types.CallToolResult):
        # Answering would mean sending the call again.
        return Uncertain("The tool stopped to ask for more input, which Sayso does not give.")
    if answer.is_error:
        message = bounded(_text(answer))
        if _CRASH.fullmatch(message):
            return Uncertain("The tool crashed inside the MCP server.")
        return Failed(message or "The tool reported an error.", possibly_done=True)
    result, schema = answer.structured_content, tool.output_schema
    if result is None and schema is None:
        return _from_text(_text(answer), limits) if answer.content else outcomes.succeeded(None, limits)
    outcome = outcomes.succeeded(result["result"] if result and _is_wrapped(answer, tool) else result, limits)
    if schema is None or outcome.unusable:
        return outcome
    return schema_breach(result, schema) or outcome


def _from_error(error: Exception) -> Outcome:
    if isinstance(error, SourceUnavailable):
        return Failed(str(error), transient=True)
    if isinstance(error, TimeoutError):
        return Uncertain("The tool did not answer in time, and was asked to stop.", ended=False)
    if isinstance(error.__cause__, HttpFault):
        return error.__cause__.outcome
    if isinstance(error, ConnectionClosedError):
        return Uncertain("The MCP server stopped before it answered.")
    if not isinstance(error, MCPError):
        return Uncertain(f"The MCP server's answer cannot be understood ({type(error).__name__}).")
    if isinstance(error.data, Outcome):
        return error.data
    if error.message.startswith(_STREAM_FAILED):
        return Uncertain(bounded(error.message.removeprefix(_STREAM_FAILED)))
    if error.code == types.PARSE_ERROR:  # the SDK's message quotes a shortened piece of the answer
        return Uncertain("The MCP server's answer is not valid JSON-RPC.")
    if error.code in _REFUSALS:
        return Failed(bounded(f"The MCP server answered with an error: {error.message}"), possibly_done=True)
    return Uncertain(bounded(f"The MCP server failed with error {error.code}: {error.message}"))


def _is_wrapped(answer: types.CallToolResult, tool: types.Tool) -> bool:
    """Whether the SDK put the tool's value inside `{"result": ...}`, as it does with a non-object.

    A tool's own object may look the same, but then the text that comes with it is that whole object.
    """
    shapes = (answer.structured_content, (tool.output_schema or {}).get("properties"))
    if not all(isinstance(shape, dict) and shape.keys() == {"result"} for shape in shapes):
        return False
    try:
        return bool(json.loads(_text(answer)) != answer.structured_content)
    except (ValueError, RecursionError):
        return True


def _from_text(text: str, limits: Limits) -> Outcome:
    if not text.lstrip().startswith(("{", "[", "null")):
        return outcomes.succeeded(text, limits)
    try:
        return outcomes.succeeded(json.loads(text), limits)
    except RecursionError:
        return outcomes.too_deep(limits)
    except ValueError:
        return outcomes.succeeded(text, limits)


def _text(answer: types.CallToolResult) -> str:
    return "\n".join(_block_text(block) for block in answer.content)


def _block_text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[link to {scrub(block.uri)[:200]}, not followed]"
    content = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(content, types.TextResourceContents):
        return content.text
    return f"[{scrub(content.mime_type or 'binary')[:100]} content, not shown]"
