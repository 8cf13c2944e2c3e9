"""The real Claude Code, with a stand-in for its model, in a home folder and an environment of its own."""

import platform
import subprocess
import sys

import pytest

from tests.fakes.providers import call, say
from tests.support import npm
from tests.support.coding import CODING
from tests.support.launching import clean_environment, run_sayso
from tests.support.outside import agent_token
from tests.support.waiting import eventually

VERSION = "2.1.358"
APPEND = "echo once >> made.txt"
_OFFLINE = (
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
)

each_kind_of_hook = pytest.mark.parametrize("options", [(), ("--http",)], ids=["command", "http"])


@pytest.fixture(scope="module")
def program():
    # The main package has this one as optional, so npm would succeed even if its download failed.
    processor = "x64" if platform.machine() == "x86_64" else "arm64"
    package = f"@anthropic-ai/claude-code-{sys.platform}-{processor}"
    return npm.install(package, VERSION) / package / "claude"


@pytest.fixture
def deployment(deployments):
    shared = deployments("embedded")
    shared.start()
    return shared


class ClaudeCode:
    def __init__(self, program, home, model, site):
        self.program, self.model, self.site = program, model, site
        self.project = home / "project"
        self.project.mkdir(parents=True)
        self.token = agent_token(site)
        self.home = {
            "HOME": str(home),
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "XDG_STATE_HOME": str(home / "state"),
        }
        self.env = {
            **self.home,
            **dict.fromkeys(_OFFLINE, "1"),
            "PATH": "/usr/bin:/bin",
            "TMPDIR": str(home),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": model.api_key,
            # Where the tests run on a checkout, the hook has to import that one.
            "PYTHONPATH": clean_environment().get("PYTHONPATH", ""),
        }

    def connect(self, *options):
        env = clean_environment(SAYSO_TOKEN=self.token, **self.home)
        result = run_sayso(
            "connect", "claude-code", "--url", self.site.deployment.url, "--yes", *options, env=env
        )
        assert result.returncode == 0, result.stderr
        if "--http" in options:
            self.env["SAYSO_TOKEN"] = self.token

    def work(self, *turns, options=("--allowedTools", "Bash,Read")):
        """Have the model take these turns, and return each tool's result. A turn may be a function."""
        upcoming = iter(turns)

        def respond(request):
            turn = next(upcoming, say("Done."))
            return turn(request) if callable(turn) else turn

        self.model.respond = respond
        command = [self.program, "-p", "Go.", "--model", "claude-sonnet-4-6", "--permission-mode", "default"]
        result = subprocess.run(
            [*command, *options],
            env=self.env,
            cwd=self.project,
            input="",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (result.returncode, result.stdout.strip()) == (0, "Done."), result.stderr
        return self.model.requests[-1].tool_results


@pytest.fixture
def claude(program, tmp_path, model, company):
    return ClaudeCode(program, tmp_path / "home", model, company.site(**CODING))


def shell(command, description="Run it"):
    return call("Bash", {"command": command, "description": description})


def calls(site):
    rows = site.deployment.sql("SELECT tool, status FROM calls WHERE tenant = :tenant", tenant=site.name)
    return sorted((row["tool"], row["status"]) for row in rows)


@each_kind_of_hook
def test_hooks_pass_a_read_deny_a_removal_and_run_a_late_approved_write_once(claude, options):
    notes, made, site = claude.project / "notes.txt", claude.project / "made.txt", claude.site
    notes.write_text("The pump leaks.")
    claude.connect(*options)
    # Even an allowed call waits for a worker, so only the call that is to be held gets a short time.
    site.change(agents={"coder": {"hold": "50s"}})

    def append_unapproved(_):
        site.change(agents={"coder": {"hold": "1s"}})
        return shell(APPEND)

    def approve_and_retry(_):
        assert not made.exists()
        [approval] = site.pending()
        assert site.decide(approval).is_success
        eventually(lambda: ("shell", "cleared") in calls(site), "the call to be cleared")
        return shell(APPEND, "Try it again")

    read, removal, held, _ = claude.work(
        call("Read", {"file_path": str(notes)}), shell("rm notes.txt"), append_unapproved, approve_and_retry
    )

    assert "The pump leaks." in read
    assert "Sayso:" in removal
    assert notes.exists()
    assert "same call again" in held
    assert made.read_text() == "once\n"
    assert len(site.approvals()) == 1
    assert calls(site) == [("read_file", "succeeded"), ("shell", "denied"), ("shell", "succeeded")]


@each_kind_of_hook
def test_only_an_approvers_edit_is_run_and_its_failure_is_recorded(claude, options):
    site = claude.site
    claude.connect(*options)

    def edit_and_retry(_):
        [approval] = site.pending()
        assert site.decide(approval, "edit", arguments={"command": "touch edited.txt; exit 3"}).is_success
        eventually(lambda: calls(site) == [("shell", "cleared")], "the call to be cleared")
        return shell(APPEND)

    claude.work(shell(APPEND), edit_and_retry)

    assert [path.name for path in claude.project.glob("*.txt")] == ["edited.txt"]
    assert calls(site) == [("shell", "failed")]


@each_kind_of_hook
def test_nothing_runs_while_sayso_is_down(claude, options):
    claude.connect(*options)
    claude.site.deployment.kill("web")
    [result] = claude.work(shell(APPEND))
    assert "hook error" in result
    assert not (claude.project / "made.txt").exists()
