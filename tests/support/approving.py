"""What the tests of approvals share."""

from tests.fakes.providers import call, say
from tests.support.sites import SUPPORT
from tests.support.waiting import eventually

TOOLS = SUPPORT / "approving_tools.py"
PURCHASE = {"order_id": "742", "part_id": "P-17"}
MORE_PEOPLE = {
    "buyer2": {"slack": "U04", "roles": ["purchasing"]},
    "buyer3": {"slack": "U05", "roles": ["purchasing"]},
    "director": {"slack": "U06", "roles": ["board"]},
    "director2": {"slack": "U07", "roles": ["board"]},
}
PRECHECK = {"order_part": {"precheck": {"tool": "read_order", "fields": ["id", "status"]}}}


def park(site, model, *later, **arguments):
    """A run whose model proposes one purchase, and its approval."""
    model.script(call("order_part", PURCHASE | arguments), *(later or [say("Done.")]))
    run = site.reaches(site.start(), "waiting")
    return run, site.approvals(status="pending")[-1]


def edit(site, approval, person="buyer", **changes):
    return site.decide(approval, "edit", person, arguments=approval["arguments"] | changes)


def fresh(site, approval):
    return site.get(f"/v1/approvals/{approval['id']}")


def bought(site):
    return [request["arguments"] for request in site.erp.requests("order_part")]


def card_in(slack, channel="C02", saying=""):
    def probe():
        cards = (each for each in slack.messages(channel) if each.thread_ts is None)
        return next((each for each in cards if saying in each.all_text), None)

    return eventually(probe, f"a card with {saying!r}")
