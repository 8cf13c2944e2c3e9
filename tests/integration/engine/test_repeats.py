"""A write that may have been done already needs its lookup, or a person, before it is sent again."""

import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from datetime import timedelta

import pytest

from sayso.times import moment
from tests.conftest import SET_UPS
from tests.fakes.providers import call, say
from tests.integration.sources.support import server
from tests.support.deployment import Deployment, freeze
from tests.support.servers import Redis
from tests.support.sites import SUPPORT, Company, merged
from tests.support.waiting import eventually

PURCHASE = {"order_id": "742", "part_id": "P-17"}
KEYED = {"key": ["order_id", "part_id"], "key_ttl": "7d"}
LOOKUP = {"lookup": "find_purchase"}
ALLOW_ALL = [{"name": "all", "decision": "allow"}]
BUY = call("order_part", PURCHASE)


def shop(company, safeguards=None, **changes):
    tools = {"order_part": safeguards or {}, "find_purchase": {"source": "erp", "effect": "read"}}
    return company.site(**merged({"tools": tools, "rules": ALLOW_ALL}, changes))


def mcp_shop(company, safeguards=None, **changes):
    site = shop(company, safeguards, **changes)
    command = [sys.executable, str(SUPPORT / "erp_server.py"), str(site.erp.folder)]
    remote = {"source": "remote"}
    site.change(
        sources={"remote": {"mcp": {"command": command}}},
        tools={"order_part": remote, "find_purchase": remote},
    )
    return site


def statuses(run):
    return [made["status"] for made in run["calls"]]


def purchases(site):
    return site.erp.requests("order_part")


def test_after_an_error_that_followed_a_commit_the_repeat_gets_what_the_lookup_finds(company, model):
    site = mcp_shop(company, KEYED | LOOKUP)
    site.erp.switch("crash", "order_part")
    model.script(BUY, BUY, call("order_part", PURCHASE | {"quantity": 2}), say("Done."))
    run = site.ask()
    assert statuses(run) == ["failed", "succeeded", "failed"]
    told = [request.tool_results[-1] for request in model.requests[1:]]
    assert ["the ERP hung up" in told[0], '"found": true' in told[1], "Conflict" in told[2]] == [True] * 3
    assert len(purchases(site)) == 1
    assert site.approvals(status="pending") == []
    assert [write["outcome"] for write in run["report"]["writes"]] == ["done", "replayed", "failed"]

    # Another run, with the same key and other arguments, before any repeat has looked.
    other = {"order_id": "743", "part_id": "P-17"}
    model.script(
        call("order_part", other), say("Failed."), call("order_part", other | {"quantity": 2}), say(".")
    )
    site.ask()
    assert statuses(site.ask(person="colleague")) == ["failed"]
    assert "Conflict" in model.requests[-1].tool_results[-1]
    assert len(purchases(site)) == 2


def test_after_a_refusal_the_repeat_is_sent_once_the_lookup_has_had_time_to_show_it(company, model):
    site = mcp_shop(company, LOOKUP | {"settle_after": "10m"})
    site.erp.switch("refuse", "order_part")
    model.script(BUY, BUY, say("Done."))
    run = site.start()
    eventually(lambda: site.events(run, "lookup"))
    site.erp.restore()
    site.deployment.move_clock(300)
    site.wait_until_idle()
    assert purchases(site) == []
    site.deployment.move_clock(301)
    assert statuses(site.finished(run)) == ["failed", "succeeded"]
    assert (len(purchases(site)), site.approvals()) == (1, [])


def test_a_lookup_that_gives_only_text_under_its_output_schema_has_not_answered(company, model):
    site = mcp_shop(company, LOOKUP)
    fixed = {"content": [{"type": "text", "text": "No such purchase."}]}
    site.change(
        sources={"wordy": server("unruly")},
        tools={"find_purchase": {"source": "wordy", "name": "typed", "fixed": fixed}},
    )
    site.erp.switch("refuse", "order_part")
    model.script(BUY, BUY, say("Done."))
    run = site.start()
    lookup = eventually(lambda: site.events(run, "lookup"))[0]
    assert (lookup["answered"], lookup["found"]) == (False, False)


def test_with_no_lookup_the_repeat_goes_to_a_person_and_the_first_counts_in_totals(company, model):
    at_most_two = {
        "name": "few",
        "decision": "deny",
        "when": {"total": {"count": "calls", "by": "tenant", "window": "1d"}, "gt": 2},
    }
    site = mcp_shop(company, rules=[*ALLOW_ALL, at_most_two | {"tool": "order_part"}])
    site.erp.switch("crash", "order_part")
    model.script(BUY, BUY, *(call("order_part", PURCHASE | {"part_id": part}) for part in "AB"), say("Done."))
    run = site.start()
    (approval,) = site.pending()
    assert "may have taken effect" in approval["reason"]
    assert len(purchases(site)) == 1
    site.decide(approval, "reject")
    assert statuses(site.finished(run)) == ["failed", "rejected", "failed", "denied"]
    site.post(f"/v1/calls/{site.run(run)['calls'][0]['id']}/resolve", happened=False)
    model.script(call("order_part", PURCHASE | {"part_id": "B"}), say("Done."))
    assert statuses(site.ask()) == ["failed"]


def test_an_idempotent_write_that_may_have_happened_and_been_undone_goes_to_a_person(company, model):
    site = mcp_shop(company, {"idempotent": True})
    site.erp.switch("crash", "order_part")
    model.script(BUY, BUY, call("order_part", PURCHASE | {"quantity": 0}), BUY, say("Done."))
    run = site.start()
    site.decide(site.pending()[0])
    site.finished(run)
    last, _, second, first = (made["idempotency_key"] for made in site.get("/v1/calls")["items"])
    assert first == second != last


def test_an_idempotent_repeat_is_replayed_unless_another_write_came_between(company, model):
    site = shop(company, {"idempotent": True})
    model.script(BUY, BUY, call("add_note", {"order_id": "742", "text": "Undone"}), BUY, say("Done."))
    run = site.start()
    (approval,) = site.pending()
    assert "another write may have undone it" in approval["reason"]
    assert len(purchases(site)) == 1
    site.decide(approval)
    assert statuses(site.finished(run)) == ["succeeded", "replayed", "succeeded", "succeeded"]
    assert len({request["key"] for request in purchases(site)}) == 2


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_the_repeat_of_an_attempt_that_was_not_seen_to_end_goes_to_a_person(company, model):
    site = shop(company, LOOKUP | {"settle_after": "1s", "timeout": "1h"})
    deployment = site.deployment
    site.erp.switch("stall", "order_part")
    model.script(BUY, BUY, say("Done."))
    run = site.start()
    site.erp.wait_until("stalled", "order_part")
    frozen = deployment.processes.pop("tools")
    freeze(frozen)
    try:
        site.erp.restore()
        deployment.start("tools")
        deployment.move_clock(16)
        site.post(f"/v1/calls/{site.unknown_calls()[0]['id']}/resolve", happened=False)
        assert "may still arrive" in site.pending()[0]["reason"]
        frozen.send_signal(signal.SIGCONT)
        assert statuses(site.finished(run)) == ["succeeded", "cancelled"]
    finally:
        frozen.kill()
        frozen.wait()
    assert len(purchases(site)) == 1


@pytest.mark.parametrize("approved_first", [True, False])
def test_a_paused_precheck_holds_its_write(company, model, approved_first):
    site = company.site(tools={"order_part": {"precheck": "read_order"}})
    model.script(BUY, say("Done."))
    if not approved_first:
        site.post("/v1/pause", tool="read_order")
    run = site.start()
    if approved_first:
        (approval,) = site.pending()
        site.post("/v1/pause", tool="read_order")
        site.decide(approval)
    eventually(lambda: statuses(site.run(run)) == ["held"], "the call to be held")
    site.deployment.move_clock(3600)
    site.post("/v1/resume", tool="read_order")
    if not approved_first:
        site.decide(site.pending()[0])
    assert statuses(site.finished(run)) == ["succeeded"]
    assert len(purchases(site)) == 1


@pytest.fixture(params=SET_UPS)
def own_company(request, tmp_path, model):
    """For tests that replace the storage, the key or the clock of a whole deployment."""
    with ExitStack() as running:
        servers = ()
        if request.param == "distributed":
            servers = request.getfixturevalue("postgres"), running.enter_context(Redis())
        yield Company(running.enter_context(Deployment(tmp_path, *servers)), tmp_path, model)


def back_up(deployment):
    """Return what restores it, as the docs say to."""
    backup, data = deployment.folder / "backup", deployment.variables["data_dir"]
    url = deployment.postgres and deployment.postgres.direct(deployment.variables["database_url"])
    deployment.kill()
    if url:
        subprocess.run(["pg_dump", "--format=custom", f"--file={backup}", url], check=True)
    else:
        shutil.copytree(data, backup)
    deployment.start()

    def restore():
        deployment.kill()
        deployment.ledger.engine.dispose()
        if url:
            subprocess.run(["pg_restore", "--clean", f"--dbname={url}", backup], check=True)
        else:
            shutil.rmtree(data)
            shutil.copytree(backup, data)
        deployment.move_clock(0)  # the backup has the tests' clock as it was, but time does not go back
        deployment.start()

    return restore


def test_after_a_restore_a_write_by_a_run_that_was_open_needs_its_lookup_or_a_person(own_company, model):
    model.respond = lambda request: say("Done.") if request.tool_results else BUY
    found, unseen, unpaid, refused = sites = [
        shop(own_company, safeguards, rules=[])
        for safeguards in (KEYED | LOOKUP, {}, LOOKUP | {"settle_after": "1m"}, {})
    ]
    runs = {site: site.start() for site in sites}
    for site in sites:
        site.pending()
        site.token("buyer")
    restore = back_up(found.deployment)
    for site in (found, unseen):  # a restart is no restore
        site.decide(site.pending()[0])
        assert statuses(site.finished(runs[site])) == ["succeeded"]
    restore()
    for site in sites:
        site.decide(site.pending()[0], "reject" if site is refused else "approve")

    assert refused.finished(runs[refused])["report"]["writes"][0]["outcome"] == "unknown"
    assert statuses(found.finished(runs[found])) == ["succeeded"]
    (waiting,) = unseen.unknown_calls()
    assert "restored" in waiting["doubt"]
    eventually(lambda: unpaid.events(runs[unpaid], "lookup"))
    assert [len(purchases(site)) for site in sites] == [1, 1, 0, 0]

    unpaid.deployment.move_clock(61)
    assert statuses(unpaid.finished(runs[unpaid])) == ["succeeded"]
    unseen.post(f"/v1/calls/{waiting['id']}/resolve", happened=False)
    assert statuses(unseen.finished(runs[unseen])) == ["succeeded"]
    new = unseen.start()
    unseen.decide(unseen.pending()[0])
    assert statuses(unseen.finished(new)) == ["succeeded"]
    assert [len(purchases(site)) for site in sites] == [1, 3, 1, 0]


def test_after_a_restore_a_failed_precheck_does_not_hide_a_purchase_that_was_made(own_company, model):
    told = {}

    def respond(request):
        if len(request.tool_results) < 2:
            return BUY if request.tool_results else call("read_history", {"order_id": "742"})
        told[request.user_texts[-1]] = request.tool_results[-1]
        return say("Done.")

    model.respond = respond
    found, unseen = sites = [
        shop(own_company, {"precheck": "read_order"} | lookup, rules=[]) for lookup in (LOOKUP, {})
    ]
    for site in sites:
        site.post("/v1/pause", tool="read_history")
        site.token("buyer")
    runs = {site: site.start(name) for site, name in zip(sites, ("Found?", "Unseen?"), strict=True)}
    restore = back_up(found.deployment)
    for site in sites:
        site.post("/v1/resume", tool="read_history")
        site.decide(site.pending()[0])
        site.finished(runs[site])
        site.erp.switch("refuse", "read_order")
    restore()
    for site in sites:
        site.post("/v1/resume", tool="read_history")

    assert statuses(found.finished(runs[found])) == ["succeeded", "succeeded"]
    assert found.approvals() == []
    assert statuses(unseen.finished(runs[unseen])) == ["succeeded", "failed"]
    warned = ["may take effect, or have done so" in result for _, result in sorted(told.items())]
    assert warned == [False, True]
    assert [len(purchases(site)) for site in sites] == [1, 1]


def test_a_tick_that_ran_after_the_backup_does_not_write_again_after_the_restore(own_company, model):
    model.respond = lambda request: say("Done.") if request.tool_results else BUY
    site = shop(own_company, {})
    deployment, ahead = site.deployment, "SELECT name FROM automations, clock WHERE next_at > now"
    today = moment(deployment.sql("SELECT now FROM clock")[0]["now"])
    ticks = {"soon": today + timedelta(hours=2), "later": today + timedelta(hours=6)}
    asked = {"person": "supervisor", "input": "Buy P-17 for 742"}
    site.change(schedules={name: asked | {"cron": f"0 {at.hour} * * *"} for name, at in ticks.items()})
    eventually(lambda: len(deployment.sql(ahead)) == 2)
    site.token("operator")
    restore = back_up(deployment)
    deployment.move_clock(3 * 3600)
    eventually(lambda: purchases(site))

    restore()
    (waiting,) = site.unknown_calls()
    assert "restored" in waiting["doubt"]
    assert len(purchases(site)) == 1
    site.post(f"/v1/calls/{waiting['id']}/resolve", happened=True, result="PO-1")

    # A tick that still lay ahead at the restore cannot have run.
    eventually(lambda: len(deployment.sql("SELECT DISTINCT storage FROM automations")) == 1)
    deployment.move_clock(4 * 3600)
    eventually(lambda: len(purchases(site)) == 2)


def test_a_clock_set_back_loses_no_thread_and_a_new_secret_key_repeats_no_write(own_company, model):
    site = shop(own_company, KEYED)
    model.script(BUY, say("It is bought."), say("Yes."), BUY)
    site.ask("Buy the seal", thread="pumps")
    site.deployment.move_clock(-120)
    site.ask("Are you sure?", thread="pumps")
    assert "It is bought." in str(model.requests[-1].body)

    site.deployment.env["SAYSO_SECRET_KEY"] = "another key for tests only"
    site.deployment.restart()
    site.start()
    assert "secret key has changed" in site.pending()[0]["reason"]
    assert len(purchases(site)) == 1
