"""What the tests of linked runs share."""

from tests.fakes.providers import call
from tests.support.sites import BUDGET, SUPPORT

ORDER = {"order_id": "742"}
PART = {"order_id": "742", "part_id": "P-17"}
NOTE = {"order_id": "742", "text": "Chased the supplier."}
TOOLS = ["read_order", "read_history", "order_part", "add_note"]
FLOWS = SUPPORT / "linked_flows.py"


def brief(to="specialist", **changes):
    lists = ("done", "evidence", "decisions", "blocked", "artifacts", "next")
    fields = {"to": to, "objective": "Chase order 742", "permissions": TOOLS, **{name: [] for name in lists}}
    return {name: value for name, value in (fields | changes).items() if value is not None}


def handoff(to="specialist", **changes):
    return call("handoff", brief(to, **changes))


def with_specialist(site, helper=None, **changes):
    specialist = {"model": "main", "tools": [*TOOLS, "close_order"], "budget": BUDGET}
    helper = {"handoffs": ["specialist", "buyer", "person"], **(helper or {})}
    site.change(agents={"helper": helper, "specialist": specialist | changes})


def hook(function, on, file=FLOWS):
    return {"name": "check", "on": on, "python": f"{file}:{function}"}


def all_runs(site):
    return site.get("/v1/runs", limit=100)["items"][::-1]


def successor(site, run):
    return site.finished({"id": run["successor_id"]})
