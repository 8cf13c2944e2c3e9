"""A purchase order with two lines, for tests of editing."""

from tests.fakes.providers import call, say
from tests.support.approving import TOOLS
from tests.support.sites import BUDGET

LINES = [
    {"part": "P-17", "quantity": 4, "unitCost": 18950},
    {"part": "P-18", "quantity": 2, "unitCost": 21000},
]
ORDER = {"vendor": 4417, "items": LINES}


def buying(**settings):
    """The keywords of a site whose agent can place the order."""
    tool = {
        "source": "planning",
        "effect": "purchase",
        "label": "Buy spare parts",
        "show": {
            "items": "Items",
            "items.*.quantity": "Quantity",
            "items.*.unitCost": {"label": "Unit price", "money": "EUR", "cents": True},
        },
        "total": {"sum": "items.*.unitCost", "times": "items.*.quantity", "money": "EUR", "cents": True},
        "editable": ["items.*.quantity", "items.*.unitCost"],
    }
    return {
        "sources": {"planning": {"python": str(TOOLS)}},
        "tools": {"buy_parts": tool | settings},
        "agents": {"helper": {"tools": ["buy_parts"], "budget": BUDGET}},
    }


def park_order(site, model, **changes):
    model.script(call("buy_parts", ORDER | changes), say("Bought."))
    run = site.reaches(site.start(), "waiting")
    return run, site.approvals(status="pending")[-1]
