"""The real Claude Code, with a stand-in for its model, in a home folder and an environment of its own."""

import subprocess

import pytest

from tests.fakes.providers import call, say
from tests.support import npm
from tests.support.coding import CODING
from tests.support.launching import clean_environment, run_sayso
from tests.support.outside import agent_token

VERSION = "2.1.358"
APPEND = "echo once >> made.txt"
_OFFLINE = (
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
)


@pytest.fixture(scope="module")
def program():
    packages = npm.install("@anthropic-ai/claude-code", VERSION)
    return min(packages.glob("@anthropic-ai/claude-code-*/claude"))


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


@pytest.mark.parametrize("options", [(), ("--http",)], ids=["command", "http"])
def test_hooks_pass_a_read_deny_a_removal_and_run_a_late_approved_write_once(claude, options):
    notes, made, site = claude.project / "notes.txt", claude.project / "made.txt", claude.site
    notes.write_text("The pump leaks.")
    claude.connect(*options)

    def approve_and_retry(_):
        assert not made.exists()
        [approval] = site.pending()
        assert site.decide(approval).is_success
        site.change(agents={"coder": {"hold": "30s"}})
        return shell(APPEND, "Try it again")

    read, removal, held, _ = claude.work(
        call("Read", {"file_path": str(notes)}), shell("rm notes.txt"), shell(APPEND), approve_and_retry
    )

    assert "The pump leaks." in read
    assert "Sayso:" in removal
    assert notes.exists()
    assert "same call again" in held
    assert made.read_text() == "once\n"
    assert len(site.approvals()) == 1
    calls = site.deployment.sql("SELECT tool, status FROM calls WHERE tenant = :tenant", tenant=site.name)
    assert sorted((row["tool"], row["status"]) for row in calls) == [
        ("read_file", "succeeded"),
        ("shell", "denied"),
        ("shell", "succeeded"),
    ]


@pytest.mark.parametrize("options", [(), ("--http",)], ids=["command", "http"])
def test_nothing_runs_while_sayso_is_down(claude, options):
    claude.connect(*options)
    claude.site.deployment.kill("web")
    [result] = claude.work(shell(APPEND))
    assert "hook error" in result
    assert not (claude.project / "made.txt").exists()
