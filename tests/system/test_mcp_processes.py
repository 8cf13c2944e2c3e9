"""`/mcp` when its web process is killed, and behind several web processes."""

import copy
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.support.launching import start_sayso
from tests.support.mcp_door import NEWEST, OLDER, PURCHASE, McpCaller, mcp_site, status_of, text_of
from tests.support.servers import free_port
from tests.support.waiting import eventually

both_revisions = pytest.mark.parametrize("revision", [NEWEST, OLDER])
with_separate_workers = pytest.mark.parametrize("deployment", ["distributed"], indirect=True)


def assert_bought_once(site, result):
    assert "PO-742-P-17" in text_of(result)
    site.wait_until_idle()
    assert len(site.erp.requests("order_part")) == len(site.approvals()) == 1


def kill_the_web_process_under(deployment, waiting):
    assert not waiting.done()
    deployment.kill("web")
    with pytest.raises(httpx2.TransportError):
        waiting.result()


@both_revisions
def test_a_kill_while_the_call_waits_for_its_approval(company, deployment, revision):
    site = mcp_site(company)
    caller = McpCaller(site, revision=revision)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(caller.call, PURCHASE)
        [approval] = site.pending()
        kill_the_web_process_under(deployment, waiting)
        deployment.start()
        retried = threads.submit(caller.call, PURCHASE)
        assert site.decide(approval).is_success
        assert_bought_once(site, retried.result())


@with_separate_workers
def test_a_kill_while_the_approved_write_is_being_sent(company, deployment):
    site = mcp_site(company)
    caller = McpCaller(site)
    site.erp.switch("hold", "order_part")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(caller.call, PURCHASE)
        assert site.decide(site.pending()[0]).is_success
        site.erp.wait_until("held", "order_part")
        kill_the_web_process_under(deployment, waiting)
    site.erp.restore()
    deployment.start()
    assert_bought_once(site, caller.call(PURCHASE))


@pytest.fixture
def second_web(deployment, tmp_path):
    port = free_port()

    def is_up():
        try:
            return deployment.http.get(f"http://127.0.0.1:{port}/readyz").is_success
        except httpx2.TransportError:
            return False

    with (tmp_path / "web.log").open("wb") as log:
        process = start_sayso(
            "serve", "--port", str(port), env=deployment.env, cwd=deployment.folder, log=log
        )
    try:
        eventually(is_up, "a second web process", timeout=120)
        yield f"http://127.0.0.1:{port}/mcp"
    finally:
        process.kill()
        process.wait()


@with_separate_workers
@both_revisions
def test_any_web_process_answers_any_request(company, second_web, revision):
    site = mcp_site(company)
    first = McpCaller(site, revision=revision)
    second = copy.copy(first)
    second.url = second_web
    if revision == OLDER:
        hello = {"protocolVersion": OLDER, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        assert first.send("initialize", hello)["protocolVersion"] == OLDER
    assert "order_part" in second.tools()
    with ThreadPoolExecutor(6) as threads:
        waiting = [threads.submit(caller.call, PURCHASE) for caller in (first, second) * 3]
        assert site.decide(site.pending()[0]).is_success
        results = [each.result() for each in waiting]
    assert all("PO-742-P-17" in text_of(result) for result in results)
    assert status_of(second.wait(results[0])) in ("succeeded", "replayed")
    assert_bought_once(site, results[0])
