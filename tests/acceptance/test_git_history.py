"""A third party's MCP server, on this repository's own history."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes.providers import call, say

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def commits():
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout, so it has no history to read")
    log = subprocess.check_output(["git", "-C", ROOT, "log", "-3", "--format=%H %s"], text=True)
    return [line.split(" ", 1) for line in log.splitlines()]


def test_a_run_reads_this_repositorys_history_and_cannot_choose_another(commits, company, model, tmp_path):
    site = company.site(
        sources={"git": {"mcp": {"command": [str(Path(sys.executable).with_name("mcp-server-git"))]}}},
        tools={
            "history": {"source": "git", "name": "git_log", "effect": "read", "fixed": {"repo_path": ROOT}}
        },
        agents={"helper": {"tools": ["history"]}},
    )
    model.script(
        call("history", {"repo_path": str(tmp_path)}),
        call("history", {"max_count": 3}),
        say("Three commits."),
    )
    run = site.ask("What changed lately?")

    assert run["stop_reason"] == "accepted"
    assert [each["status"] for each in run["calls"]] == ["invalid", "succeeded"]
    assert model.requests[0].tool_names == ["history"]
    assert "repo_path" not in model.requests[0].text
    shown = model.requests[-1].tool_results[1]
    assert shown.count("Commit: ") == len(commits)
    for commit, subject in commits:
        assert commit in shown
        assert subject in shown
