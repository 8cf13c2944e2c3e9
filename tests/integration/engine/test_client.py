"""`sayso.Client` and `sayso.AsyncClient`, against a real server."""

import asyncio
import math
import subprocess
import sys

import httpx2
import pytest

import sayso
from sayso.client import exchanges
from tests.fakes.providers import say
from tests.support.outside import PART, agent_token, outside_site
from tests.support.servers import free_port

pytestmark = pytest.mark.parametrize("deployment", ["distributed"], indirect=True)

QUESTION = "Why is order 742 still open?"
PURCHASE = "order the part for 742"


@pytest.fixture
def client(site):
    with sayso.Client(site.deployment.url, site.token("supervisor")) as client:
        yield client


def lose_first_answer(client):
    """The server gets the request and acts on it, but the connection breaks before its answer arrives."""
    losses = [httpx2.ReadError("reset")]

    def lose(_response):
        if losses:
            raise losses.pop()

    client._http.event_hooks["response"].append(lose)


def test_a_question_whose_answer_is_lost_is_asked_once(site, client):
    lose_first_answer(client)
    run = client.ask(QUESTION)
    assert (run.stop_reason, run.answer) == ("accepted", site.run({"id": run.id})["answer"])
    assert [each["id"] for each in site.get("/v1/runs")["items"]] == [run.id]


def test_a_key_may_be_in_any_alphabet(client):
    keys = "Störung-東京", "Störung-東京", "Störung-大阪"
    first, again, other = (client.ask(QUESTION, idempotency_key=key, wait=0).id for key in keys)
    assert first == again != other


def test_a_stream_outlives_the_server_and_gives_each_event_once(site, client):
    run = client.ask(PURCHASE, wait=0)
    assert not run.is_finished
    seen = []
    for event in client.stream(run.id):
        seen.append(event.hash)
        if event.type == "approval_requested":
            site.deployment.restart("web")
            site.decide(site.pending()[0])
    assert seen == [event["hash"] for event in site.events({"id": run.id})]
    assert list(client.stream(run.id, after=len(seen))) == []
    assert client.get_run(run.id).report.writes[0]["outcome"] == "done"


def test_ask_gives_the_answer_of_a_fallback(site, client, model):
    site.change(agents={"helper": {"fallback": {"workflow": "why-open", "match": [r"(?P<order_id>\d+)"]}}})
    site.change(agents={"helper": {"budget": {"max_cost": 0.000001}}})
    model.script(say("Never asked."))
    run = client.ask("What about 742?")
    assert (run.link, run.stop_reason) == ("fallback", "accepted")


def test_the_asynchronous_client_asks_and_streams(site):
    async def ask_and_stream():
        async with sayso.AsyncClient(site.deployment.url, site.token("supervisor")) as client:
            run = await client.ask(QUESTION)
            with pytest.raises(sayso.RequestFailed, match="404: There is no such run"):
                await anext(client.stream("run_0"))
            return run, [event.type async for event in client.stream(run.id)]

    run, types = asyncio.run(ask_and_stream())
    assert (run.stop_reason, types) == ("accepted", site.event_types({"id": run.id}))


def test_a_purchase_is_made_once_through_a_lost_answer_and_a_second_proposal(company):
    site = outside_site(company, agents={"coder": {"hold": "50ms"}})
    with sayso.Client(site.deployment.url, agent_token(site)) as client:
        assert client.call("read_order", {"order_id": "742"}, wait=math.inf).has_result
        assert client.call("close_order", {"order_id": "742"}).reason
        lose_first_answer(client)
        first = client.call("order_part", PART)
        assert (first.status, first.is_settled) == ("pending", False)
        (approval,) = site.pending()
        site.decide(approval)
        again = client.call("order_part", PART, wait=math.inf)
    assert (again.id, again.status) == (first.id, "succeeded")
    assert len(site.erp.requests("order_part")) == 1


def test_a_clients_own_tool_may_run_after_a_long_wait(company, monkeypatch):
    site = outside_site(company, rules=[{"name": "all", "decision": "ask", "tool": "shell"}])
    monkeypatch.setattr("sayso.client.exchanges._WAIT_PER_REQUEST", 0.05)

    async def propose_and_report():
        async with sayso.AsyncClient(site.deployment.url, agent_token(site)) as client:
            waiting = asyncio.create_task(client.call("shell", {"command": "make"}, wait=math.inf))
            await asyncio.to_thread(lambda: site.decide(site.pending()[0]))
            call = await waiting
            assert (call.may_run, call.arguments) == (True, {"command": "make"})
            return await client.report(call.id, "Built.")

    assert asyncio.run(propose_and_report()).result == "Built."


def test_a_clients_own_read_may_run_after_a_long_pause(company, monkeypatch):
    site = outside_site(company, tools={"shell": {"effect": "read"}})
    assert site.deployment.sayso("pause", "--tenant", site.name).returncode == 0
    monkeypatch.setattr("sayso.client.exchanges._WAIT_PER_REQUEST", 0)

    def resume(request):
        if request.method == "GET" and not exchanges._WAIT_PER_REQUEST:
            exchanges._WAIT_PER_REQUEST = 30
            assert site.deployment.sayso("resume", "--tenant", site.name).returncode == 0

    with sayso.Client(site.deployment.url, agent_token(site)) as client:
        client._http.event_hooks["request"].append(resume)
        call = client.call("shell", {"command": "ls"}, wait=math.inf)
    assert (call.status, call.may_run) == ("cleared", True)


def test_failures_say_why_and_never_quote_the_token(site, client):
    with pytest.raises(sayso.RequestFailed, match="There is no such run") as missing:
        client.get_run("..")
    assert missing.value.status == 404
    nowhere = f"http://127.0.0.1:{free_port()}"
    for url, token, status in [
        (site.deployment.url, "sayso_wrong", 401),
        (site.deployment.url, "sayso_two\nlines", None),
        (site.deployment.url, "sayso_pasted\u200b", 401),
        (nowhere, "sayso_unused", None),
    ]:
        with sayso.Client(url, token, retries=0) as other, pytest.raises(sayso.RequestFailed) as failure:
            other.ask(QUESTION)
        assert failure.value.status == status
        assert "sayso_" not in str(failure.value)


def test_the_client_loads_none_of_the_server(deployment):
    script = """
import sys, sayso
assert "httpx2" not in sys.modules
sayso.Client
assert not {"sqlalchemy", "fastapi", "celery", "sayso.config"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
