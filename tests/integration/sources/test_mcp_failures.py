import json
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import psutil
import pytest

from sayso_workers.sources import outcomes
from sayso_workers.sources import pool as pool_module
from sayso_workers.sources.base import Failed, SourceUnavailable, Succeeded, Uncertain
from sayso_workers.sources.mcp import connection
from tests.integration.sources.support import call, is_gone, server, site, until
from tests.support.waiting import eventually


@pytest.fixture
def config(tmp_path):
    return site(tmp_path, server("unruly"), result_bytes=100_000)


@pytest.fixture
def erp(pool, config):
    erp = pool.get(config, "a", "erp")
    erp.describe([])
    return erp


def about(source):
    return call(source, "about").result


def test_every_page_is_listed_and_a_change_is_noticed(pool, config, monkeypatch):
    monkeypatch.setattr(connection, "LISTING_FRESH_SECONDS", 3600)
    erp = pool.get(config, "a", "erp")
    found = erp.describe(["echo", "hold", "flood", "grown"])
    assert [name for name, contract in found.items() if isinstance(contract, str)] == ["grown"]
    call(erp, "grow")
    until(lambda: not isinstance(erp.describe(["grown"])["grown"], str))


def test_a_server_gets_its_folder_and_only_its_own_secrets(pool, tmp_path, monkeypatch):
    monkeypatch.setenv("ERP_TOKEN", "mine")
    monkeypatch.setenv("OTHER_TOKEN", "theirs")
    seen = about(pool.get(site(tmp_path, server("unruly", TOKEN="Bearer ${ERP_TOKEN}")), "a", "erp"))
    assert seen["folder"] == str(tmp_path)
    assert seen["env"]["TOKEN"] == "Bearer mine"
    assert "OTHER_TOKEN" not in seen["env"]


@pytest.mark.parametrize(
    ("text", "result"),
    [("[1]", [1]), (" null ", None), ("742", "742"), ("[draft] ok", "[draft] ok"), ("nullable", "nullable")],
)
def test_text_is_parsed_only_when_it_is_an_object_an_array_or_null(erp, text, result):
    assert call(erp, "echo", content=[{"type": "text", "text": text}]) == Succeeded(result)


def test_characters_that_cannot_be_stored_are_repaired(erp):
    body = '"result":{"content":[],"structuredContent":{"a":"\xef\xbf\xbd \\u0000 \\ud800","b":NaN}}'
    assert call(erp, "raw", body=body) == Succeeded({"a": "\ufffd \ufffd \ufffd", "b": "nan"})


@pytest.mark.parametrize("depth", [65, 400, 5000])
def test_a_deep_result_names_the_limit(erp, depth):
    nested = "[" * depth + "]" * depth
    body = f'"result":{{"content":[],"structuredContent":{{"a":{nested}}}}}'
    assert "limits.json_depth" in call(erp, "raw", body=body).unusable
    assert "limits.json_depth" in call(erp, "echo", content=[{"type": "text", "text": nested}]).unusable


def test_a_huge_answer_costs_only_its_own_call(erp):
    assert "limits.result_bytes" in call(erp, "large", size=5_000_000).unusable
    assert isinstance(call(erp, "large", size=5_000_000, is_error=True), Uncertain)
    assert len(call(erp, "large", size=50_000, is_error=True).message) < 4100
    assert about(erp)["calls"] == ["large", "large", "large", "about"]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ('"error":{"code":-32602,"message":"Unknown tool"}', Failed),
        ('"error":{"code":-32601,"message":"No sampling"}', Failed),
        ('"error":{"code":-32600,"message":"Bad state"}', Failed),
        ('"result":{"content":[],"isError":true}', Failed),
        ('"error":{"code":-32603,"message":"Internal error"}', Uncertain),
        ('"result":{"content":7}', Uncertain),
        ('"result":{"content":', Uncertain),
        ('"result":{"resultType":"input_required","requestState":"s"}', Uncertain),
    ],
)
def test_no_error_counts_as_no_change_and_nothing_is_sent_twice(erp, body, kind):
    outcome = call(erp, "raw", body=body)
    assert isinstance(outcome, kind)
    assert kind is Uncertain or outcome.possibly_done
    assert about(erp)["calls"] == ["raw", "about"]


def test_death_during_a_call_is_uncertain_and_the_next_call_starts_afresh(erp):
    assert call(erp, "die") == Uncertain("The MCP server stopped before it answered.")
    assert about(erp)["calls"] == ["about"]


def test_death_between_calls_is_never_uncertain(erp):
    for _ in range(10):
        pid = about(erp)["pid"]
        os.kill(pid, signal.SIGKILL)
        until(lambda pid=pid: is_gone(pid))
        outcome = call(erp, "about")
        assert isinstance(outcome, Succeeded) or (isinstance(outcome, Failed) and outcome.transient)


def test_a_server_that_stopped_listening_was_sent_nothing_and_is_replaced(erp):
    pids = call(erp, "deaf").result
    assert call(erp, "about").transient
    assert about(erp)["pid"] not in pids


def test_an_answer_after_the_time_out_is_reported_late(erp):
    late = SimpleQueue()
    outcome = call(erp, "hold", timeout=0.3, late=late.put)
    assert (type(outcome), outcome.ended) == (Uncertain, False)
    call(erp, "release")
    assert late.get(timeout=30) == Succeeded(["released"])


def test_no_child_outlives_close(pool, erp):
    pids = call(erp, "deaf").result
    pool.close()
    assert is_gone(pids[0])
    until(lambda: is_gone(pids[1]))
    assert call(erp, "about").transient


@pytest.mark.parametrize(
    "piece",
    [
        "x" * 100,
        "junk\n",
        json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}) + "\n",
    ],
    ids=["one endless line", "junk lines", "notifications"],
)
def test_a_flood_costs_no_memory_and_holds_up_no_other_tenant(pool, config, erp, piece, monkeypatch):
    other = pool.get(config, "b", "erp")
    about(other)
    time_is_up, outcome_by = threading.Event(), outcomes.outcome_by

    def when_the_test_says(deadline, sending, invocation, judge):
        if invocation.name == "flood":
            time_is_up.wait()
            deadline = 0
        return outcome_by(deadline, sending, invocation, judge)

    monkeypatch.setattr(outcomes, "outcome_by", when_the_test_says)

    def other_is_served_and_flood_is_large():
        assert call(other, "echo", content=[]) == Succeeded(None)
        # This counts what was read, not time that passed: 2 stands for 100 MB or 2,000 lines.
        return erp._source._launch.throttled_seconds > 2

    before = psutil.Process().memory_info().rss
    with ThreadPoolExecutor(1) as threads:
        flooding = threads.submit(call, erp, "flood", piece=piece, timeout=15, late=lambda outcome: None)
        try:
            eventually(other_is_served_and_flood_is_large, "the flood to be read", timeout=120)
            assert not flooding.done()
        finally:
            time_is_up.set()
    assert flooding.result() == Uncertain(
        "The MCP server flooded its output, and did not answer in time.", ended=False
    )
    assert psutil.Process().memory_info().rss - before < 40_000_000


def test_a_stuck_server_is_replaced(erp, monkeypatch):
    monkeypatch.setattr(connection, "LISTING_FRESH_SECONDS", 0)
    call(erp, "grow")
    pid = about(erp)["pid"]
    os.kill(pid, signal.SIGSTOP)
    with monkeypatch.context() as impatient:
        impatient.setattr(connection, "LISTING_SECONDS", 0.2)
        with pytest.raises(SourceUnavailable, match="in time"):
            erp.describe([])
    assert about(erp)["pid"] != pid
    until(lambda: is_gone(pid))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["no-such-server"], "no-such-server is not on PATH"),
        (["./absent"], "No such file"),
        (["server", "${SAYSO_TEST_UNSET}"], "SAYSO_TEST_UNSET is not set"),
        ([sys.executable, "-c", "exit('x' * 999_999 + ' bad licence')"], "(?s)status was 1.*bad licence$"),
    ],
)
def test_a_failed_start_says_why(pool, tmp_path, command, message):
    erp = pool.get(site(tmp_path, {"mcp": {"command": command}}), "a", "erp")
    with pytest.raises(SourceUnavailable, match=message):
        erp.describe(["read"])
    assert call(erp, "read").transient


def test_a_start_that_hangs_is_given_up(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(pool_module, "START_SECONDS", 0.5)
    erp = pool.get(site(tmp_path, {"mcp": {"command": ["sh", "-c", "echo $$ > pid; sleep 300"]}}), "a", "erp")
    assert call(erp, "read", timeout=0.05) == Failed("The MCP server is still starting.", transient=True)
    assert "did not start within 0.5s" in call(erp, "read").message
    assert is_gone(int((tmp_path / "pid").read_text()))
