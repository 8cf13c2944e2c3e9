"""`sayso hook` and `sayso connect`, in a home folder of their own, against a server that answers as told."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.acceptance.terminal import Terminal
from tests.support.launching import SAYSO, clean_environment, run_sayso

TOKEN = "a-made-up-token"
CALL = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "make"}}
DENIAL = {"permissionDecision": "deny", "permissionDecisionReason": "Not today."}
EDIT = {"hookEventName": "PreToolUse", "updatedInput": {"command": "make test"}}
USERS_OWN = {
    "env": {"API_KEY": "the-users-key", "GREETING": "olá"},
    "hooks": {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint"}]}],
        "Stop": [],
    },
    "permissions": {"deny": ["Read(.env)"]},
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.path, self.headers["authorization"], event))
        status, answer = self.server.reply
        if isinstance(answer, dict):
            answer = json.dumps({"hookSpecificOutput": answer})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *_):
        pass


class Laptop:
    def __init__(self, home, server):
        self.home, self.server = home, server
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.settings = home / ".claude" / "settings.json"
        self.settings.parent.mkdir(parents=True)
        elsewhere = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_STATE_HOME"), "")
        self.env = clean_environment(HOME=str(home), SAYSO_TOKEN=TOKEN, **elsewhere)

    def hook(self, client="claude-code", event=CALL):
        text = event if isinstance(event, str) else json.dumps(event)
        return run_sayso("hook", client, "--url", self.url, env=self.env, stdin=text)

    def connect(self, *options, client="claude-code"):
        return run_sayso("connect", client, "--url", self.url, *options, env=self.env, cwd=self.home)

    def files(self):
        return {path: path.read_bytes() for path in self.home.rglob("*") if path.is_file()}


@pytest.fixture
def laptop(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.reply = [], (200, DENIAL)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Laptop(tmp_path / "Ana's home", server)
        server.shutdown()


def test_the_hook_says_nothing_when_there_is_no_objection(laptop):
    laptop.server.reply = 200, ""
    result = laptop.hook()
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert laptop.server.requests == [("/v1/hooks/claude-code", f"Bearer {TOKEN}", CALL)]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((200, DENIAL), "Not today."),
        ((401, ""), "does not take this token"),
        ((502, ""), "status 502"),
        ((307, ""), "status 307"),
        ((200, "<html>Sign in</html>"), "not a hook's answer"),
        ((200, '{"status": "ok"}'), "not a hook's answer"),
    ],
)
def test_the_hook_blocks_on_a_denial_and_on_any_other_answer(laptop, reply, reason):
    laptop.server.reply = reply
    result = laptop.hook()
    assert result.returncode == 2
    assert reason in result.stderr


@pytest.mark.parametrize("event", ["", "[]", "{"])
def test_the_hook_blocks_on_unreadable_input(laptop, event):
    laptop.server.reply = 200, ""
    assert laptop.hook(event=event).returncode == 2


def test_without_a_server_a_call_is_blocked_but_an_outcome_is_not(laptop):
    laptop.server.shutdown()
    laptop.server.server_close()
    before, after = laptop.hook(), laptop.hook(event=CALL | {"hook_event_name": "PostToolUse"})
    assert (before.returncode, after.returncode) == (2, 1)
    assert "cannot be reached" in before.stderr
    assert "was not recorded" in after.stderr


def test_no_client_runs_the_original_of_an_edited_call(laptop):
    laptop.server.reply = 200, EDIT
    assert json.loads(laptop.hook().stdout) == {"hookSpecificOutput": EDIT}
    assert json.loads(laptop.hook("cursor").stdout)["updated_input"] == {"command": "make test"}
    codex = laptop.hook("codex")
    assert codex.returncode == 2
    assert "make test" in codex.stderr
    assert laptop.server.requests[-1][2]["hook_event_name"] == "PostToolUseFailure"


def test_cursor_is_answered_in_its_own_words(laptop):
    denied = laptop.hook("cursor")
    assert (denied.returncode, json.loads(denied.stdout)["permission"]) == (2, "deny")
    laptop.server.reply = 200, ""
    assert json.loads(laptop.hook("cursor").stdout) == {"permission": "allow"}


def test_the_hook_imports_no_large_library(laptop):
    command = [sys.executable, "-X", "importtime", SAYSO, "hook", "codex", "--url", laptop.url]
    result = subprocess.run(command, env=laptop.env, input=json.dumps(CALL), capture_output=True, text=True)
    imported = set(result.stderr.split())
    assert "http.client" in imported
    assert not {"sayso", "typer", "pydantic", "sqlalchemy", "httpx2", "asyncio"} & imported


def test_connect_shows_the_hooks_and_writes_them_once_agreed(laptop):
    unasked = laptop.connect()
    assert (unasked.returncode, laptop.files()) == (1, {})
    assert '"onFailure": "block"' in unasked.stdout
    env = laptop.env | {"SAYSO_TOKEN": ""}
    with Terminal("connect", "claude-code", "--url", laptop.url, env=env) as terminal:
        terminal.until("token:")
        terminal.type_unseen(f"{TOKEN}\n")
        assert "PreToolUse" in terminal.until("Write this?")
        assert laptop.files() == {}
        terminal.type("y\n")
        assert terminal.exit_status() == 0
        assert TOKEN not in terminal.screen
    [token_file] = [path for path, content in laptop.files().items() if TOKEN.encode() in content]
    assert token_file.parent == laptop.home / ".local" / "state" / "sayso"
    assert token_file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("client", "file"), [("codex", ".codex/hooks.json"), ("cursor", ".cursor/hooks.json")]
)
def test_the_written_command_works_and_blocks_once_sayso_is_uninstalled(laptop, client, file):
    assert laptop.connect("--yes", client=client).returncode == 0
    settings = json.loads((laptop.home / file).read_text())
    if client == "cursor":
        [handler] = settings["hooks"]["preToolUse"]
        assert (settings["version"], handler["failClosed"]) == (1, True)
    else:
        [handler] = settings["hooks"]["PreToolUse"][0]["hooks"]
    laptop.server.reply = 200, ""

    def status(command):
        env = laptop.env | {"SAYSO_TOKEN": ""}
        return subprocess.run(command, shell=True, env=env, input=json.dumps(CALL), text=True).returncode

    assert status(handler["command"]) == 0
    assert laptop.server.requests[-1][1] == f"Bearer {TOKEN}"
    assert status(handler["command"].replace("/sayso hook", "/gone hook")) == 2


def test_connect_keeps_the_users_settings_and_remove_restores_them(laptop):
    saved = (json.dumps(USERS_OWN, indent="\t", ensure_ascii=False) + "\n").replace("\n", "\r\n").encode()
    dotfile = laptop.home / "dotfile.json"
    dotfile.write_bytes(saved)
    dotfile.chmod(0o640)
    laptop.settings.symlink_to(dotfile)

    assert "the-users-key" not in laptop.connect("--yes").stdout
    laptop.connect("--yes", "--http", "--matcher", "Bash|Write")

    theirs, ours = json.loads(dotfile.read_text())["hooks"]["PreToolUse"]
    assert theirs == USERS_OWN["hooks"]["PreToolUse"][0]
    assert ours["matcher"] == "Bash|Write"
    assert ours["hooks"][0].items() >= {"type": "http", "onFailure": "block"}.items()
    assert not any(TOKEN.encode() in content for content in laptop.files().values())
    laptop.connect("--yes")
    laptop.connect("--yes", "--remove")
    assert laptop.files() == {dotfile: saved, laptop.settings: saved}
    assert laptop.settings.is_symlink()
    assert dotfile.stat().st_mode & 0o777 == 0o640


def test_new_managed_settings_are_as_readable_as_any_new_file(laptop):
    managed, other = laptop.home / "etc" / "managed-settings.json", laptop.home / "other"
    other.touch()
    assert laptop.connect("--yes", "--http", "--settings", str(managed)).returncode == 0
    assert managed.stat().st_mode == other.stat().st_mode


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_connect_reads_a_file_that_windows_saved(laptop, encoding):
    laptop.settings.write_text(json.dumps(USERS_OWN, ensure_ascii=False), encoding)
    assert laptop.connect("--yes").returncode == 0
    assert json.loads(laptop.settings.read_bytes())["env"] == USERS_OWN["env"]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ('{\n// mine\n"model": "x"}', "line 2"),
        ('{"env": {}, "env": {}}', "appears twice"),
        ('{"hooks": {"PreToolUse": {}}}', "only lists"),
        ('{"disableAllHooks": true}', "no hook would run"),
    ],
)
def test_connect_leaves_a_file_alone_that_it_cannot_safely_change(laptop, saved, cause):
    laptop.settings.write_text(saved)
    result = laptop.connect("--yes")
    assert (result.returncode, laptop.files()) == (2, {laptop.settings: saved.encode()})
    assert cause in result.stderr


@pytest.mark.parametrize(
    "matcher", ["Bash(git push *)", "Write|Read(.env)", "*Edit", "Bash(ls)", "Bash(ls|pwd)", "Read(README)"]
)
def test_connect_refuses_a_matcher_that_no_tool_would_fit(laptop, matcher):
    result = laptop.connect("--yes", "--matcher", matcher)
    assert (result.returncode, laptop.files()) == (2, {})
    assert "'Bash|Write'" in result.stderr


@pytest.mark.parametrize(
    "matcher", ["*", "^(?!mcp__sayso__)", "Web(Fetch|Search)", "mcp__GitHub__(get|list).*"]
)
def test_connect_takes_a_pattern_for_tools_names(laptop, matcher):
    assert laptop.connect("--yes", "--matcher", matcher).returncode == 0


@pytest.mark.parametrize("reply", [(401, ""), (200, "")])
def test_connect_writes_nothing_for_a_wrong_token_or_another_kind_of_server(laptop, reply):
    laptop.server.reply = reply
    assert (laptop.connect("--yes").returncode, laptop.files()) == (2, {})
