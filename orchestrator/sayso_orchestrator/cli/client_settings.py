"""A client's settings file: where it is, and how Sayso's hooks go in beside what the user has there."""

import json
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sayso import jsondata
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject
from sayso_orchestrator.cli.hook import (
    BLOCK,
    CLIENT_TIMEOUT_SECONDS,
    HOOK_PATH,
    TOKEN_VARIABLE,
    HookClient,
)

_MAX_DEPTH = 64
_OUR_COMMAND = re.compile(rf"sayso'? hook ({'|'.join(HookClient)})\b")
# Such as `Bash(git *)` or `Read(README)`. The pattern `Web(Fetch|Search)` continues a name with capitals.
_PERMISSION_RULE = re.compile(r"(?<!\w)[A-Z]\w*\((?!\?|[A-Z]\w*(?:\|[A-Z]\w*)+\)|[\w|]+\)\?)")
_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
# The event before a call comes first, and then those that carry its outcome.
_EVENTS = {
    HookClient.CLAUDE_CODE: ("PreToolUse", "PostToolUse", "PostToolUseFailure"),
    HookClient.CODEX: ("PreToolUse", "PostToolUse"),
    HookClient.CURSOR: ("preToolUse", "postToolUse", "postToolUseFailure"),
}
_FAIL_CLOSED: dict[HookClient, JsonObject] = {
    HookClient.CLAUDE_CODE: {"onFailure": "block"},
    HookClient.CODEX: {},
    HookClient.CURSOR: {"failClosed": True},
}


def users_own_file(client: HookClient) -> Path:
    """Return the file that holds the user's hooks for all of their projects."""
    match client:
        case HookClient.CLAUDE_CODE:
            return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")
        case HookClient.CODEX:
            return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "hooks.json")
        case HookClient.CURSOR:
            return Path.home() / ".cursor" / "hooks.json"


def command_handler(command: str) -> JsonObject:
    return {"type": "command", "command": command}


def http_handler(url: str) -> JsonObject:
    return {
        "type": "http",
        "url": url + HOOK_PATH,
        "headers": {"Authorization": f"Bearer ${TOKEN_VARIABLE}"},
        "allowedEnvVars": [TOKEN_VARIABLE],
    }


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    saved: bytes
    values: JsonObject

    @classmethod
    def read(cls, path: Path) -> "SettingsFile":
        """Read a file, which need not exist. One that could not be written back whole is refused."""
        saved = _bytes_of(path)
        try:
            values = jsondata.parse(saved, _MAX_DEPTH) if saved.strip() else {}
        except BadInput as error:
            raise BadInput(f"{path} was left as it is. {error}") from None
        hooks = values.get("hooks", {}) if isinstance(values, dict) else None
        if not isinstance(hooks, dict) or not all(isinstance(entries, list) for entries in hooks.values()):
            raise BadInput(f"{path} was left as it is. It must be an object whose `hooks` has only lists.")
        return cls(path, saved, values)

    def without_our_hooks(self) -> JsonObject:
        before = self.values.get("hooks", {})
        after = {event: _others_in(entries) for event, entries in before.items()}
        if after == before:
            return self.values
        hooks = {event: entries for event, entries in after.items() if entries or not before[event]}
        return self.values | {"hooks": hooks} if hooks else _without(self.values, "hooks")

    def with_our_hooks(self, client: HookClient, handler: JsonObject, matcher: str | None) -> JsonObject:
        """Return the settings with this handler in place of any that an earlier `sayso connect` wrote."""
        if self.values.get("disableAllHooks"):
            raise BadInput(f"{self.path} sets `disableAllHooks`, so no hook would run. Remove that first.")
        hooks = self.without_our_hooks().get("hooks", {})
        handler = handler | {"timeout": CLIENT_TIMEOUT_SECONDS}
        guard = handler | _FAIL_CLOSED[client]
        if "command" in guard:
            # The shell's own status, as when Sayso has been uninstalled, would let the call run.
            guard["command"] += f" || exit {BLOCK}"
        scope = {"matcher": _checked_matcher(matcher)} if matcher else {}
        for event, ours in zip(_EVENTS[client], (guard, handler, handler), strict=False):
            entry = scope | (ours if client is HookClient.CURSOR else {"hooks": [ours]})
            hooks = hooks | {event: [*hooks.get(event, []), entry]}
        required = {"version": 1} if client is HookClient.CURSOR else {}
        return required | self.values | {"hooks": hooks}

    def write(self, values: JsonObject) -> None:
        """Save these settings with the file's own indentation and line ends."""
        if _bytes_of(self.path) != self.saved:
            raise BadInput(f"{self.path} has changed meanwhile, and was left as it is. Try again.")
        indent = _INDENT.search(self.saved.decode(errors="ignore"))
        text = json.dumps(values, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
        replace_file(self.path, text.replace("\n", "\r\n") if b"\r\n" in self.saved else text)


def replace_file(path: Path, text: str, *, private: bool = False) -> None:
    """Write a file whole or not at all. It keeps any link to it, and its mode unless it must be private.

    New settings get the usual mode, since the managed ones that root writes are read by every user.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(text.encode())
        if private:
            draft.chmod(0o600)
        elif path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)


def _checked_matcher(matcher: str) -> str:
    """Refuse a matcher that can fit no tool, as the client would then run every call unchecked."""
    advice = "Give tools' names, such as 'Bash|Write', or a regular expression for them."
    if _PERMISSION_RULE.search(matcher):
        raise BadInput(f"--matcher sees only a tool's name, and not its arguments. {advice}")
    if matcher != "*":
        try:
            re.compile(matcher)
        except re.error as error:
            raise BadInput(f"--matcher cannot be read: {error}. {advice}") from None
    return matcher


def _bytes_of(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _without(values: JsonObject, key: str) -> JsonObject:
    return {name: value for name, value in values.items() if name != key}


def _others_in(entries: list[Json]) -> list[Json]:
    """Leave out Sayso's handlers, and each group that held nothing else."""
    kept = []
    for entry in entries:
        if isinstance(entry, dict) and isinstance(group := entry.get("hooks"), list) and group:
            if others := _others_in(group):
                kept.append(entry | {"hooks": others})
        elif not _is_ours(entry):
            kept.append(entry)
    return kept


def _is_ours(handler: Json) -> bool:
    return isinstance(handler, dict) and bool(
        _OUR_COMMAND.search(str(handler.get("command"))) or str(handler.get("url")).endswith(HOOK_PATH)
    )
