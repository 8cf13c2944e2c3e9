"""How a past call is made plainly wrong, and how often."""

from types import SimpleNamespace

import pytest

from sayso.config.model import Tenant
from sayso.paths import differences
from sayso_approvals.fatigue import drills
from sayso_approvals.fatigue.alteration import alter

ORDER = {"vendorId": 4417, "items": [{"unitCost": 18950, "quantity": 4}]}


@pytest.mark.parametrize(
    ("question", "arguments", "path", "wrong"),
    [
        ("Buy 4 seals from 4417", ORDER, "items.0.quantity", 400),
        ("Buy four seals", ORDER, "items.0.quantity", 400),
        ("Pay 1,178.10", {"amount": 1178.1}, "amount", 117810.0),
        ("Pay 19.99", {"amount": "19.99"}, "amount", "1999.00"),
        ("Book 8 hours on 742", {"order_id": 742, "hours": 8}, "hours", 800),
        ("Mail Ana@example.com", {"to": ["ana@example.com"]}, "to.0", "someone.else@example.net"),
        ("Close WO-742", {"order": "WO-742", "note": "Done"}, "order", "WO-397"),
        ("Close 742", {"orderId": 742}, "orderId", 397),
        ("Buy a seal for 742", {"order_id": "742", "amount": 80}, "order_id", "397"),
    ],
)
def test_the_plainest_mistake_is_made_and_no_other(question, arguments, path, wrong):
    altered = alter(arguments, question, ())
    assert (altered.change.path, altered.change.now) == (path, wrong)
    assert type(altered.change.now) is type(wrong)
    assert list(differences(arguments, altered.arguments)) == [altered.change]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"id": "9"},
        {"id": "74"},
        {"urgent": True},
        {"amount": 0},
        {"amount": 1e308},
        {"text": "order 742"},
        {"site": 742},
    ],
)
def test_a_call_in_which_no_mistake_would_be_plain_gives_no_drill(arguments):
    assert alter(arguments, "True: close order 742", ["site"]) is None


@pytest.mark.parametrize(("one_in", "real"), [(1, 1), (2, 1), (50, 49)])
def test_drills_are_one_in_so_many_of_all_requests(monkeypatch, one_in, real):
    lots, scheduled = iter(range(real * 3)), []
    monkeypatch.setattr(drills.secrets, "randbelow", lambda bound: next(lots) % bound)
    state = SimpleNamespace(schedule=lambda *job: scheduled.append(job))
    tenant = Tenant(fatigue={"drills": {"one_in": one_in}})
    drills.draw_lots(state, tenant, SimpleNamespace(id="apr_1", is_drill=False), ["default"] * real * 3)
    assert len(scheduled) == 3
