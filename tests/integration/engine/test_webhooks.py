"""Webhooks, received by a server on loopback and verified by the Standard Webhooks library."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from sayso.audit.retention import erase_content
from sayso.db import run_store
from sayso.errors import SetupError
from tests.integration.console.support import Visitor
from tests.support.waiting import eventually

SECRET = "whsec_c2lnbmVkIGZvciB0ZXN0cyBvbmx5LCBub3QgcmVhbA=="
QUESTION = "Why is order 742 still open?"

distributed_only = pytest.mark.parametrize("deployment", ["distributed"], indirect=True)


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.status, self.received, self.answering = 204, [], threading.Event()
        self.answering.set()

    def webhook(self, path="/token-in-path", **more):
        return {"url": f"http://{self.host}{path}", "secret": SECRET, **more}

    def wait_for(self, count):
        eventually(lambda: len(self.received) >= count, f"{count} webhooks")
        return self.received


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        message = Webhook(SECRET).verify(body, dict(self.headers))
        self.server.received.append({**message, "id": self.headers["webhook-id"], "path": self.path})
        self.server.answering.wait(60)
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


def stored(site):
    return site.deployment.sql("SELECT * FROM outbox WHERE tenant = :tenant", tenant=site.name)


def undeliverable(site):
    return site.get("/v1/messages", status="undeliverable")["items"]


def hurry_until(site, probe):
    """Make each retry due at once, until the probe finds something."""

    def hurried():
        site.deployment.sql(
            "UPDATE work SET due_at = 0 WHERE tenant = :t AND task = 'sayso.send_webhook' AND holder IS NULL",
            t=site.name,
        )
        return probe()

    return eventually(hurried)


def test_each_receiver_gets_the_events_that_it_wants_with_ids_only(site, receiver):
    site.change(webhooks=[receiver.webhook("/all"), receiver.webhook("/ends", events="run.finished")])
    run = site.start("order the part for 742")
    (approval,), (requested,) = site.pending(), receiver.wait_for(1)
    site.decide(approval)
    finished = receiver.wait_for(3)[1:]
    eventually(lambda: not stored(site), "the outbox to be empty")

    ids = {"tenant": site.name, "run_id": run["id"]}
    call_id = site.run(run)["calls"][-1]["id"]
    assert (requested["type"], requested["path"]) == ("approval.requested", "/all")
    assert requested["data"] == {**ids, "approval_id": approval["id"], "call_id": call_id}
    assert sorted(message["path"] for message in finished) == ["/all", "/ends"]
    for message in finished:
        assert message["type"] == "run.finished"
        assert message["data"] == {**ids, "stop_reason": "accepted", "parent_id": None}


@distributed_only
def test_one_that_keeps_failing_is_listed_then_given_up_and_can_be_sent_again(site, receiver):
    receiver.status = 307
    site.change(webhooks=[receiver.webhook()])
    run = site.ask(QUESTION)
    (listed,) = hurry_until(site, lambda: undeliverable(site))
    assert (listed["kind"], listed["channel"], listed["run_id"]) == ("webhook", receiver.host, run["id"])
    assert (listed["cause"], listed["retrying"]) == ("HTTP 307", True)
    assert site.request("GET", "/v1/messages").status_code == 403
    assert f"Webhook to {receiver.host} HTTP 307" in Visitor(site, "operator").read("/attention")

    site.deployment.sql("UPDATE outbox SET failures = 35 WHERE tenant = :t", t=site.name)
    hurry_until(site, lambda: not undeliverable(site)[0]["retrying"])
    with site.deployment.ledger.write(site.name) as tx, run_store.locked(tx, run["id"]) as state:
        erase_content(tx, state, "Erased.", reason="retention")
    receiver.status = 200
    site.post(f"/v1/messages/{listed['id']}/retry")
    eventually(lambda: not stored(site), "the outbox to be empty")
    assert receiver.received == [receiver.received[0]] * len(receiver.received)
    assert receiver.received[0]["id"] == listed["id"]
    assert "token-in-path" not in str(listed) + site.company.log


@distributed_only
def test_gone_is_final_and_a_missing_secret_sends_nothing(site, receiver):
    receiver.status = 410
    site.change(webhooks=[receiver.webhook("/gone"), receiver.webhook("/unsigned", secret="${NOT_SET}")])
    site.ask(QUESTION)
    listed = hurry_until(site, lambda: len(found := undeliverable(site)) == 2 and found)
    causes = {message["cause"]: message["retrying"] for message in listed}
    assert causes == {"HTTP 410": False, "variable_not_set": True}
    assert [message["path"] for message in receiver.received] == ["/gone"]


@distributed_only
def test_a_receiver_that_hangs_takes_few_threads_and_then_gets_everything(site, receiver):
    receiver.answering.clear()
    site.change(webhooks=[receiver.webhook()])
    runs = [site.start(QUESTION) for _ in range(9)]
    waiting = "SELECT 1 FROM work WHERE tenant = :t AND awaits LIKE 'webhook:%'"
    eventually(lambda: site.deployment.sql(waiting, t=site.name), "one to wait for room")
    receiver.answering.set()
    eventually(lambda: not stored(site), "the outbox to be empty")
    assert {message["data"]["run_id"] for message in receiver.received} == {run["id"] for run in runs}


@distributed_only
@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"url": "app.example/sayso"}, "not an HTTP URL"),
        ({"url": "https://app.example/first"}, "another webhook has this URL"),
        ({"secret": "short"}, "not base64"),
        ({"secret": ""}, "not base64"),
        ({"events": ["run.started"]}, "run.finished"),
    ],
)
def test_a_faulty_webhook_is_refused(site, changes, complaint):
    first = {"url": "https://app.example/first", "secret": SECRET}
    with pytest.raises(SetupError, match=complaint):
        site.change(webhooks=[first, {**first, "url": "https://app.example/second", **changes}])
