"""A real standby is promoted, while the old primary stays silent and no Sayso process is restarted."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import pytest

from sayso.db.engine import DatabaseUnavailable, open_engine, run_on_driver
from sayso.settings import Settings
from tests.fakes.providers import call, say
from tests.support.cluster import Cluster
from tests.support.deployment import Deployment
from tests.support.outside import Coder, outside_site
from tests.support.servers import Redis, Standby, missing_binaries
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(bool(missing_binaries()), reason=str(missing_binaries()))

PROMISED_SECONDS = 30
NOTE = {"order_id": "742", "text": "Chased"}
WARNING = "no synchronous one"
WAITS_FOR_THE_STANDBY = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@pytest.fixture
def cluster():
    with Cluster() as started:
        yield started


@pytest.fixture
def deployment(cluster, tmp_path):
    """Its lease is the default."""
    with Redis() as redis, Deployment(tmp_path, cluster, redis) as started:
        yield started


@pytest.fixture
def site(company, model):
    def note_the_order(request):
        order = {"order_id": request.user_texts[-1].split()[-1]}
        return say("Noted.") if request.tool_results else call("add_note", NOTE | order)

    model.respond = note_the_order
    site = outside_site(
        company, tools={"add_note": {"args": {"order_id": "order", "text": "text"}}}, known={"order": ["*4*"]}
    )
    site.ask("Note 740")
    return site


def noted(site):
    return sorted(request["arguments"]["order_id"] for request in site.erp.requests("add_note"))


def ask_until_heard(site, text):
    """As a client does, with one key for all its tries."""

    def ask():
        with suppress(httpx2.TransportError):
            reply = site.request("POST", "/v1/runs", headers={"Idempotency-Key": text}, json={"input": text})
            assert reply.is_success or reply.status_code == 503
            return reply.is_success and reply.json()

    return eventually(ask, "the question to be accepted", timeout=90)


def test_with_a_synchronous_standby_work_resumes_and_no_write_is_repeated(cluster, site):
    stream, deployment = cluster.add_standby(synchronous=True), site.deployment
    deployment.restart("tools")
    site.erp.switch("hold", "add_note")
    in_mid_write = site.start("Note 741")
    site.erp.wait_until("held", "add_note")

    with ThreadPoolExecutor() as threads:
        # The standby never hears of this question, so nothing may be done about it on the old primary.
        stream.silence()
        unheard = threads.submit(ask_until_heard, site, "Note 742")
        eventually(lambda: cluster.primary.execute(WAITS_FOR_THE_STANDBY))
        with cluster.failing_over():
            site.erp.restore()
            assert noted(site) == ["740", "741"]
        promoted_at = time.monotonic()
        runs = [unheard.result(), in_mid_write, ask_until_heard(site, "Note 743")]

    assert [site.finished(run)["stop_reason"] for run in runs] == ["accepted"] * 3
    assert time.monotonic() - promoted_at < PROMISED_SECONDS
    assert noted(site) == ["740", "741", "742", "743"]
    assert WARNING not in deployment.log
    deployment.ledger.engine.dispose()


def test_an_asynchronous_standby_that_knew_the_run_but_not_its_write_does_not_repeat_it(cluster, site):
    stream, deployment, coder = cluster.add_standby(synchronous=False), site.deployment, Coder(site)
    deployment.kill("tools")
    open_run = site.start("Note 741")
    session = coder.call("read_order", {"order_id": "742"}, wait=0)
    eventually(lambda: site.events(open_run, "call_proposed"))
    (lsn,) = cluster.primary.execute("SELECT pg_current_wal_lsn()")[0]
    eventually(
        lambda: cluster.primary.execute(f"SELECT 1 FROM pg_stat_replication WHERE flush_lsn >= '{lsn}'")
    )

    stream.silence()
    deployment.start("tools")
    eventually(lambda: WARNING in deployment.log)
    site.finished(open_run)
    assert coder.settled(session)["status"] == coder.call("add_note", NOTE)["status"] == "succeeded"
    with cluster.failing_over():
        pass

    ask_until_heard(site, "Note 743")
    coder.call("add_note", NOTE, wait=0)
    eventually(lambda: len(site.unknown_calls()) == 2 and "743" in noted(site))
    assert noted(site) == ["740", "741", "742", "743"]
    for waiting in site.unknown_calls():
        site.post(f"/v1/calls/{waiting['id']}/resolve", happened=True, result="noted")
    assert site.finished(open_run)["stop_reason"] == "accepted"
    assert noted(site) == ["740", "741", "742", "743"]
    deployment.ledger.engine.dispose()


def test_a_url_that_lists_both_servers_leads_to_whichever_is_the_primary(cluster):
    name = cluster.primary.new_database().rpartition("/")[2]
    with Standby(cluster.primary) as standby:
        hosts = "&".join(f"host=127.0.0.1:{port}" for port in (standby.port, cluster.links[0].port))
        engine = open_engine(Settings(database_url=f"postgresql://sayso@/{name}?{hosts}"))
        assert run_on_driver(engine, "SHOW port", ()) == [(str(cluster.primary.port),)]
        cluster.links[0].silence()
        standby.promote()
        with pytest.raises(DatabaseUnavailable):
            run_on_driver(engine, "SHOW port", ())
        assert run_on_driver(engine, "SHOW port", ()) == [(str(standby.port),)]
        engine.dispose()
