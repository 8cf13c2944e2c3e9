"""Requests that wait for a run, and the signals that wake them."""

import json
import queue
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest

from sayso.db import run_store, tokens
from sayso.db.changes import Changes
from sayso.models import EventType
from sayso.queue.broker import Broker
from sayso.queue.relay import relaying

PATIENCE = 30
PURCHASE = "order the part for 742"


def parked(site):
    run = site.start(PURCHASE)
    (approval,) = site.pending()
    return run, approval


def test_a_commit_that_nobody_relays_still_reaches_a_watcher(site):
    run, approval = parked(site)
    ledger, signals = site.deployment.ledger, queue.Queue()
    with ledger.changes.watching(site.name, run["id"], lambda: signals.put(None)):
        signals.get(timeout=PATIENCE)  # the first poll's
        site.decide(approval)
        signals.get(timeout=PATIENCE)


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_redis_brings_another_processes_commit_without_a_poll(site):
    run, approval = parked(site)
    changes, signals = Changes(read_versions=lambda *_: {}), queue.Queue()
    with (
        relaying(changes, Broker(site.deployment.redis.url)),
        changes.watching(site.name, run["id"], lambda: signals.put(None)),
    ):
        signals.get(timeout=PATIENCE)  # the subscription's
        site.decide(approval)
        signals.get(timeout=PATIENCE)


def test_a_commit_signals_the_watchers_in_its_own_process_at_once(site, monkeypatch):
    run, _ = parked(site)
    ledger, signals = site.deployment.ledger, []
    monkeypatch.setattr(ledger, "changes", changes := Changes(read_versions=lambda *_: {}))
    with (
        changes.watching(site.name, "run_other", lambda: signals.append("other")),
        changes.watching(site.name, run["id"], lambda: signals.append("own")),
    ):
        with ledger.write(site.name) as tx, run_store.locked(tx, run["id"]) as state:
            state.record(EventType.READING_REFUSED)
            assert not signals
        assert signals == ["own"]


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
@pytest.mark.parametrize("ending", ["answer", "cancel"])
def test_a_watcher_of_the_end_is_signalled_only_then_and_without_a_poll(site, ending):
    run, approval = parked(site)
    changes, signals = Changes(read_versions=lambda *_: {}), queue.Queue()

    def signal():
        signals.put(site.run(run)["status"])

    with (
        relaying(changes, Broker(site.deployment.redis.url)),
        changes.watching(site.name, run["id"], signal, only_end=True),
    ):
        signals.get(timeout=PATIENCE)  # the subscription's
        if ending == "answer":
            site.decide(approval)
        else:
            site.post(f"/v1/runs/{run['id']}/cancel")
        assert signals.get(timeout=PATIENCE) == "finished"


@contextmanager
def streaming(site, run, person="supervisor", **headers):
    headers = {"Authorization": f"Bearer {site.token(person)}", **headers}
    with site.deployment.http.stream("GET", f"/v1/runs/{run['id']}/stream", headers=headers) as response:
        yield iter(httpx2.EventSource(response))


def read_to(messages, kind):
    return next(message for message in messages if message.event == kind)


def test_a_wait_ends_with_the_run_or_with_its_time(site):
    run, approval = parked(site)
    assert site.get(f"/v1/runs/{run['id']}", wait=0.05)["status"] == "waiting"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(site.get, f"/v1/runs/{run['id']}", wait=300)
        site.decide(approval)
        assert waiting.result()["stop_reason"] == "accepted"
    asked = site.request("POST", "/v1/runs?wait=300", json={"input": "Why is order 742 still open?"})
    assert (asked.status_code, asked.json()["stop_reason"]) == (201, "accepted")


def test_bad_waits_and_other_peoples_runs_are_refused_at_once(site):
    path = f"/v1/runs/{parked(site)[0]['id']}"
    for wait in ("-1", "301", "nan", "inf", "soon"):
        assert site.request("GET", f"{path}?wait={wait}").status_code == 422
    assert site.request("GET", f"{path}/stream", headers={"Last-Event-ID": "-1"}).status_code == 422
    for theirs in (f"{path}?wait=300", f"{path}/stream"):
        assert site.request("GET", theirs, "colleague").status_code == 404


def test_the_stream_is_the_trail_and_resumes_after_the_last_event(site):
    run, approval = parked(site)
    with streaming(site, run) as messages:
        requested = read_to(messages, "approval_requested")
    with streaming(site, run, **{"Last-Event-ID": requested.id}) as messages:
        site.decide(approval)
        rest = [json.loads(message.data) for message in messages]
    assert rest == site.events(run)[int(requested.id) :]
    assert rest[-1]["type"] == "stop"
    ended = site.request(
        "GET", f"/v1/runs/{run['id']}/stream", headers={"Last-Event-ID": str(rest[-1]["seq"])}
    )
    assert ended.status_code == 204


def test_a_stream_ends_once_its_token_is_revoked(site):
    run, approval = parked(site)
    with streaming(site, run) as messages:
        read_to(messages, "approval_requested")
        with site.deployment.ledger.write(site.name) as tx:
            tokens.revoke(tx, next(token.id for token in tokens.all_of(tx) if token.person == "supervisor"))
        site.decide(approval)
        assert list(messages) == []


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_a_server_that_stops_ends_its_streams_cleanly(site):
    run, _ = parked(site)
    with streaming(site, run) as messages:
        read_to(messages, "approval_requested")
        site.deployment.process("web").send_signal(signal.SIGTERM)
        assert list(messages) == []  # one that is cut off raises
    site.deployment.restart("web")
