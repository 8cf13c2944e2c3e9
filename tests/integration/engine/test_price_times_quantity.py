"""`times` on the running product: stored totals, their replay, and suggested rules."""

import re

from tests.integration.engine.test_hindsight import (
    _logging_left_alone,  # noqa: F401
    decided,
    on_one_set_up,
    policy,
    replayed,
    suggested,
)
from tests.integration.engine.test_policy import PERMIT, limit, script, statuses, trade

COST = {"sum": "amount", "times": "quantity"}


def line(amount, quantity):
    call = trade(amount)
    return call | {"arguments": call["arguments"] | {"quantity": quantity}}


def test_a_running_total_of_products_is_kept_apart_from_one_of_prices(company):
    rules = [PERMIT, limit(1000, measure=COST), limit(301) | {"name": "prices"}]
    agents = {"bulk": script(line(100, 9)), "rest": script(line(0.1, 1000), line(0.01, 1))}
    site = company.site(rules=rules, agents=agents)
    assert statuses(site.ask(agent="bulk")) == ["succeeded"]
    assert statuses(site.ask(agent="rest")) == ["succeeded", "denied"]
    assert replayed(site, "--json")["changes"] == []
    arguments = '{"order_id": "742", "part_id": "P-17", "amount": 2, "quantity": 3}'
    explained = policy(site, "explain", "order_part", arguments, "--person", "supervisor").stdout
    assert re.search("amount times quantity in 1d.*1006", explained)


@on_one_set_up
def test_a_suggested_rule_allows_no_larger_product_than_was_approved(company):
    large = {"name": "large", "decision": "ask", "tool": "order_part", "when": COST | {"gt": 100}}
    site = company.site(rules=[large], agents={"dear": script(line(200, 1)), "many": script(line(3, 50))})
    decided(site, "dear")
    decided(site, "many")
    assert re.search(r"times\W+quantity\W+lte\W+200\b", suggested(site).stdout)
