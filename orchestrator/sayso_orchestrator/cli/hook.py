"""`sayso hook`: passes one event from a client's command hook to the server, and its answer back.

It runs twice for each tool call, so it imports no configuration, database or HTTP library.
"""

import http.client
import json
import os
import sys
from contextlib import closing
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from sayso.errors import SetupError
from sayso.jsondata import JsonObject, without_duplicates
from sayso_orchestrator.cli.terminal import notify

HOOK_PATH = "/v1/hooks/claude-code"
TOKEN_VARIABLE = "SAYSO_TOKEN"  # noqa: S105 - a variable's name
CLIENT_TIMEOUT_SECONDS = 600
BLOCK = 2
"""The exit status on which every client refuses the call."""
_CONNECT_SECONDS = 5
# A client that gives up first may run the call, so the hook gives up before its client does.
_ANSWER_SECONDS = CLIENT_TIMEOUT_SECONDS - 30
_REPORT_SECONDS = 30
_OUTCOMES = ("posttooluse", "posttoolusefailure")


class HookClient(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    CURSOR = "cursor"


ClientArgument = Annotated[HookClient, typer.Argument(help="The program whose calls Sayso rules on.")]
UrlOption = Annotated[str, typer.Option(envvar="SAYSO_URL", help="Where `sayso serve` is reached.")]


@dataclass(frozen=True)
class HookServer:
    url: str
    token: str = field(repr=False)

    def send(self, event: JsonObject, seconds: float) -> JsonObject:
        """Post an event, and return the answer's `hookSpecificOutput`. Empty means no objection."""
        if not (self.token and self.token.isascii() and self.token.isprintable()):
            raise SetupError("The token is missing or damaged. Run `sayso connect` again.")
        address = urlsplit(checked_url(self.url))
        kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            with closing(kind(address.netloc, timeout=_CONNECT_SECONDS)) as connection:
                connection.connect()
                connection.sock.settimeout(seconds)
                connection.request("POST", address.path + HOOK_PATH, json.dumps(event), headers)
                response = connection.getresponse()
                body = response.read()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise SetupError(f"Sayso cannot be reached at {self.url}: {error}.") from None
        if response.status == http.client.UNAUTHORIZED:
            raise SetupError("Sayso does not take this token. Make one with `sayso token create --agent`.")
        if response.status != http.client.OK:
            raise SetupError(f"{self.url} answered with status {response.status}.")
        try:
            return dict(json.loads(body)["hookSpecificOutput"]) if body else {}
        except (ValueError, TypeError, KeyError):
            raise SetupError(f"What {self.url} answered is not a hook's answer.") from None


def checked_url(url: str) -> str:
    """Return the server's address with no slash at its end."""
    try:
        address = urlsplit(url)
        if address.scheme in ("http", "https") and address.hostname and not set(url) & set("@?# "):
            return url.rstrip("/")
    except ValueError:
        pass
    raise SetupError("Give --url as an address with no password or query, such as https://sayso.example.com.")


def relay_event(
    client: ClientArgument,
    url: UrlOption,
    token_file: Annotated[
        Path | None, typer.Option(help=f"Holds the agent's token. By default, ${TOKEN_VARIABLE} is used.")
    ] = None,
) -> int:
    is_outcome = False
    try:
        event = json.loads(sys.stdin.buffer.read(), object_pairs_hook=without_duplicates)
        is_outcome = str(event.get("hook_event_name")).lower() in _OUTCOMES
        token = token_file.read_text() if token_file else os.environ.get(TOKEN_VARIABLE, "")
        server = HookServer(url, token.strip())
        if client is HookClient.CURSOR:
            event = _from_cursor(event)
        answer = server.send(event, _REPORT_SECONDS if is_outcome else _ANSWER_SECONDS)
        reason = _objection(client, server, event, answer)
    except SetupError as error:
        reason = str(error)
    except Exception as error:  # noqa: BLE001 - a crash would exit with 1, on which a client runs the call
        reason = f"Sayso's hook failed: {error}."
    if is_outcome:
        # The tool has run. Told that it was blocked, a model might run it again.
        if reason:
            notify(f"The outcome of this call was not recorded. {reason}")
        return 1 if reason else 0
    return _block(client, reason) if reason else _let_through(client, answer)


def _from_cursor(event: JsonObject) -> JsonObject:
    """Add the names that Claude Code has for Cursor's fields."""
    names = {"conversation_id": "session_id", "tool_output": "tool_response", "error_message": "error"}
    return {ours: event[theirs] for theirs, ours in names.items() if theirs in event} | event


def _objection(client: HookClient, server: HookServer, event: JsonObject, answer: JsonObject) -> str | None:
    if "permissionDecision" in answer:
        return answer.get("permissionDecisionReason") or "Sayso refused this call."
    if "updatedInput" in answer and client is HookClient.CODEX:
        # A version of Codex that ignores `updatedInput` would run the arguments that nobody approved.
        reason = f"It was not run. Sayso allows only these arguments: {json.dumps(answer['updatedInput'])}"
        server.send(event | {"hook_event_name": "PostToolUseFailure", "error": reason}, _REPORT_SECONDS)
        return reason
    return None


def _block(client: HookClient, reason: str) -> int:
    notify(reason)
    if client is HookClient.CURSOR:
        typer.echo(json.dumps({"permission": "deny", "user_message": reason, "agent_message": reason}))
    return BLOCK


def _let_through(client: HookClient, answer: JsonObject) -> int:
    if client is HookClient.CURSOR:
        # With `failClosed`, Cursor takes silence for a failure.
        change = {"updated_input": answer["updatedInput"]} if "updatedInput" in answer else {}
        typer.echo(json.dumps({"permission": "allow"} | change))
    elif answer:
        typer.echo(json.dumps({"hookSpecificOutput": answer}))
    return 0
