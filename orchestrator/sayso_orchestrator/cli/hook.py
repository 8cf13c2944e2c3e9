"""`sayso hook`: passes one event from a client's command hook to the server, and its answer back.

It runs twice for each tool call, so it imports only the standard library.
"""

import argparse
import http.client
import json
import os
import sys
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

HOOK_PATH = "/v1/hooks/claude-code"
TOKEN_VARIABLE = "SAYSO_TOKEN"  # noqa: S105 - a variable's name
URL_VARIABLE = "SAYSO_URL"
CLIENT_VARIABLES = {
    URL_VARIABLE: "The server's address, for `sayso connect` and `sayso hook`.",
    TOKEN_VARIABLE: "An outside agent's token, for `sayso connect` and `sayso hook`.",
}
CLIENT_TIMEOUT_SECONDS = 600
BLOCK = 2
"""The exit status on which every client refuses the call. It is also argparse's, for bad usage."""
_CONNECT_SECONDS = 5
# A client that gives up first may run the call, so the hook gives up before its client does.
_ANSWER_SECONDS = CLIENT_TIMEOUT_SECONDS - 30
_REPORT_SECONDS = 30
_OUTCOMES = ("posttooluse", "posttoolusefailure")


class HookClient(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    CURSOR = "cursor"


class NoAnswer(Exception):
    """Sayso could not be asked, or something else replied."""


class HookServer:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = checked_url(url), token.strip()
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise NoAnswer("The token is missing or damaged. Run `sayso connect` again.")

    def send(self, event: bytes, seconds: float) -> dict[str, Any]:
        """Post an event, and return the answer's `hookSpecificOutput`. Empty means no objection."""
        address = urlsplit(self._url)
        kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            with closing(kind(address.netloc, timeout=_CONNECT_SECONDS)) as connection:
                connection.connect()
                connection.sock.settimeout(seconds)
                connection.request("POST", address.path + HOOK_PATH, event, headers)
                response = connection.getresponse()
                body = response.read()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise NoAnswer(f"Sayso cannot be reached at {self._url}: {error}.") from None
        if response.status == http.client.UNAUTHORIZED:
            raise NoAnswer("Sayso does not take this token. Make one with `sayso token create --agent`.")
        if response.status != http.client.OK:
            raise NoAnswer(f"{self._url} answered with status {response.status}.")
        try:
            return dict(json.loads(body)["hookSpecificOutput"]) if body else {}
        except (ValueError, TypeError, KeyError):
            raise NoAnswer(f"What {self._url} answered is not a hook's answer.") from None


def checked_url(url: str) -> str:
    """Return the server's address with no slash at its end."""
    try:
        address = urlsplit(url)
        if address.scheme in ("http", "https") and address.hostname and not set(url) & set("@?# "):
            return url.rstrip("/")
    except ValueError:
        pass
    raise NoAnswer("Give --url as an address with no password or query, such as https://sayso.example.com.")


def relay_event(arguments: list[str]) -> int:
    """Send the event on standard input, and return the exit status for the client."""
    options, is_outcome = hook_parser().parse_args(arguments), False
    client = HookClient(options.client)
    try:
        text = sys.stdin.buffer.read()
        event = json.loads(text)
        is_outcome = str(event.get("hook_event_name")).lower() in _OUTCOMES
        token = options.token_file.read_text() if options.token_file else os.environ.get(TOKEN_VARIABLE, "")
        server = HookServer(options.url, token)
        answer = server.send(text, _REPORT_SECONDS if is_outcome else _ANSWER_SECONDS)
        reason = _objection(client, server, event, answer)
    except NoAnswer as error:
        reason = str(error)
    except Exception as error:  # noqa: BLE001 - a crash would exit with 1, on which a client runs the call
        reason = f"Sayso's hook failed: {error}."
    if is_outcome:
        # The tool has run. Told that it was blocked, a model might run it again.
        if reason:
            sys.stderr.write(f"The outcome of this call was not recorded. {reason}\n")
        return 1 if reason else 0
    return _block(client, reason) if reason else _let_through(client, answer)


def hook_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "sayso hook",
        description="Pass one event, on standard input, to Sayso. The hooks that `sayso connect` writes run "
        "this command. It exits with 2 to block the call, and with 1 if an outcome was not recorded.",
    )
    clients = [client.value for client in HookClient]
    parser.add_argument("client", choices=clients, help="The program that sends the event.")
    parser.add_argument(
        "--url",
        default=os.environ.get(URL_VARIABLE, ""),
        help=f"The address of `sayso serve`. By default, ${URL_VARIABLE}.",
    )
    parser.add_argument(
        "--token-file",
        type=Path,
        metavar="FILE",
        help=f"A file that holds the agent's token. By default, the token is ${TOKEN_VARIABLE}.",
    )
    return parser


def _objection(
    client: HookClient, server: HookServer, event: dict[str, Any], answer: dict[str, Any]
) -> str | None:
    if "permissionDecision" in answer:
        return answer.get("permissionDecisionReason") or "Sayso refused this call."
    if "updatedInput" in answer and client is HookClient.CODEX:
        # A version of Codex that ignores `updatedInput` would run the arguments that nobody approved.
        reason = f"It was not run. Sayso allows only these arguments: {json.dumps(answer['updatedInput'])}"
        failure = event | {"hook_event_name": "PostToolUseFailure", "error": reason}
        server.send(json.dumps(failure).encode(), _REPORT_SECONDS)
        return reason
    return None


def _block(client: HookClient, reason: str) -> int:
    sys.stderr.write(f"{reason}\n")
    if client is HookClient.CURSOR:
        json.dump({"permission": "deny", "user_message": reason, "agent_message": reason}, sys.stdout)
    return BLOCK


def _let_through(client: HookClient, answer: dict[str, Any]) -> int:
    if client is HookClient.CURSOR:
        # With `failClosed`, Cursor takes silence for a failure.
        change = {"updated_input": answer["updatedInput"]} if "updatedInput" in answer else {}
        json.dump({"permission": "allow"} | change, sys.stdout)
    elif answer:
        json.dump({"hookSpecificOutput": answer}, sys.stdout)
    return 0
