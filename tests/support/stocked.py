"""A tenant that has one of everything that the API can name."""

from datetime import UTC, datetime, timedelta

from sayso.db import outbox
from sayso.slack.notices import body_of
from tests.support import memory
from tests.support.sites import BUDGET

SUBJECT = "equipment:eq-19"


def stocked_site(company):
    """Return the site, and the ids and words that are its alone, by name."""
    agent = {
        "model": "main",
        "tools": ["read_order", "read_history"],
        "budget": BUDGET,
        "fallback": "why-open",
    }
    site = company.site(
        memory=memory.MEMORY,
        people={"operator": {"roles": ["ops", "purchasing"]}, "deputy": {"roles": []}},
        approvers={"default": {"max_grant": "1h"}},
        agents={"stand-by": agent},
    )
    site.erp.switch("drop", "order_part")
    doubtful = site.start("Order the part for 741")
    (approved,) = site.pending()
    assert site.decide(approved, grant={"for": "1h", "times": 1}).is_success
    (unknown,) = site.unknown_calls()
    waiting = site.start("Order the part for 742")
    (pending,) = site.pending()
    site.post(f"/v1/approvals/{approved['id']}/incident", "buyer")
    fact = memory.store(site, "380 V", "erp", subject=SUBJECT)
    memory.store(site, "220 V", "survey", subject=SUBJECT)
    (conflict,) = site.get("/v1/conflicts")["items"]
    assert site.request("PUT", f"/v1/quarantines/run/{doubtful['id']}", "operator").is_success
    site.post("/v1/pause", tool="close_order")
    cover = {"delegate": "deputy", "until": (datetime.now(UTC) + timedelta(days=300)).isoformat()}
    assert site.request("PUT", "/v1/people/me/away", "operator", json=cover).is_success
    with site.deployment.ledger.write(site.name) as tx:
        message, other_message = (_undeliverable(tx, key) for key in ("lost", "also lost"))
    site.wait_until_idle()
    return site, {
        "run": waiting["id"],
        "quarantined_run": doubtful["id"],
        "approval": pending["id"],
        "approved": approved["id"],
        "digest": pending["digest"],
        "grant": site.get("/v1/grants")["items"][0]["id"],
        "call": unknown["id"],
        "fact": fact.id,
        "conflict": conflict["id"],
        "message": message.id,
        "other_message": other_message.id,
        "agent": "stand-by",
        "delegate": "deputy",
    }


def _undeliverable(tx, key):
    outbox.put(tx, key, outbox.Address("C01"), body_of("Hello"))
    outbox.mark_failed(tx, message := outbox.get(tx, key), "channel_not_found", for_good=True)
    return message
