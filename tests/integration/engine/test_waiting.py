"""Requests that wait for a run, and the signals that wake them."""

import queue

import pytest

from sayso.db import run_store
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
