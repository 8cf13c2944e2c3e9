import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso_workers.sources.base import Failed, Succeeded, Uncertain
from sayso_workers.sources.mcp import connection
from sayso_workers.sources.pool import SourcePool
from tests.integration.sources.support import call, server, site, until


@pytest.fixture(scope="module")
def erp(tmp_path_factory):
    pool = SourcePool()
    yield pool.get(site(tmp_path_factory.mktemp("site"), server("modern"), result_bytes=1000), "a", "erp")
    pool.close()


def test_contracts_come_from_the_server(erp):
    found = erp.describe(["find", "absent"])
    assert found["find"].description == "Find an order."
    assert found["find"].parameters["required"] == ["order_id"]
    assert "no tool named absent" in found["absent"]


def test_only_the_sdks_own_wrapper_is_removed(erp):
    assert call(erp, "find", order_id="742") == Succeeded({"id": "742"})
    assert call(erp, "find", order_id=None) == Succeeded(None)
    assert call(erp, "text", size=3) == Succeeded("xxx")
    assert call(erp, "verdict") == Succeeded({"result": "ok"})


def test_an_image_becomes_a_note(erp):
    assert call(erp, "photo") == Succeeded("The pump:\n[image/png content, not shown]")


def test_a_refusal_changed_nothing_but_a_crash_may_have(erp):
    assert call(erp, "refuse") == Failed(
        "Error executing tool refuse: The order is closed.", possibly_done=True
    )
    assert isinstance(call(erp, "text", size="many"), Failed)
    assert isinstance(call(erp, "absent"), Failed)
    assert call(erp, "crash") == Uncertain("The tool crashed inside the MCP server.")


@pytest.mark.parametrize("size", [1001, 3_000_000])
def test_a_result_past_the_limit_names_it(erp, size):
    outcome = call(erp, "text", size=size)
    assert outcome.result is None
    assert "1000 bytes (limits.result_bytes)" in outcome.unusable


def test_calls_share_one_connection_at_the_same_time(erp):
    with ThreadPoolExecutor(5) as threads:
        outcomes = list(threads.map(lambda name: call(erp, "meet", name=name, party=5), "abcde"))
    assert outcomes == [Succeeded(name) for name in "abcde"]


def test_an_announced_change_drops_the_listing(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "LISTING_FRESH_SECONDS", 3600)
    erp = pool.get(site(tmp_path, server("modern")), "a", "erp")
    assert call(erp, "grow") == Succeeded(None)
    until(lambda: call(erp, "grown") == Succeeded("new"))


def test_the_time_server_is_found_beside_the_interpreter(pool, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    clock = pool.get(site(tmp_path, {"mcp": {"command": ["mcp-server-time"]}}), "a", "erp")
    outcome = call(clock, "convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
    assert "T21:00:00+09:00" in outcome.result["target"]["datetime"]
    assert isinstance(call(clock, "get_current_time", timezone="Mars/Olympus"), Failed)


def test_the_git_server_reads_a_history(pool, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=Ana", "-c", "user.email=ana@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Trocar a vedação"], check=True)
    source = pool.get(site(tmp_path, {"mcp": {"command": ["mcp-server-git"]}}), "a", "erp")
    assert "repo_path" in source.describe(["git_log"])["git_log"].parameters["properties"]
    assert "Trocar a vedação" in str(call(source, "git_log", repo_path=".").result)
