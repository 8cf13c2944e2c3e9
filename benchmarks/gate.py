"""Times the whole gate, `admit` and `judge`, on one call that 100 rules cover.

The call matches only the last rule, so all are evaluated. Its arguments arrive as JSON text, and differ
each time. Hooks and the query for running totals are outside the gate, and outside this figure.

    python -m benchmarks.gate
"""

import json
import statistics
import sys
import time
from decimal import Decimal

from sayso.config.model import Config
from sayso.jsondata import JsonObject
from sayso.models import Actor, Contract
from sayso.policy import gate
from sayso.policy.explain import HypotheticalCall, hypothetical_context
from sayso.policy.gate import Candidate, PolicyContext, Precedents
from sayso.policy.rules import tallies_for

RULES = 100
TARGET_MICROSECONDS = 200
CALLS = 10_000
WARM_UP = 500

CONTRACT = Contract(
    "Buy a part.",
    {
        "type": "object",
        "properties": {
            "order_id": {"type": "string"},
            "part_id": {"type": "string"},
            "supplier": {"type": "string"},
            "quantity": {"type": "integer", "minimum": 1, "default": 1},
            "amount": {"type": "number"},
        },
        "required": ["order_id", "part_id", "supplier", "amount"],
        "additionalProperties": False,
    },
)


def condition(number: int) -> JsonObject:
    large = {"arg": "amount", "gt": 50_000 + number}
    shapes: list[JsonObject] = [
        large,
        {"arg": "part_id", "in": [f"X-{number}-{each}" for each in range(20)]},
        {"arg": "supplier", "matches": f"*@blocked-{number}.example"},
        {"all": [{"role": "maintenance"}, large]},
        {"any": [{"agent": "nightly"}, {"not": {"arg": "quantity", "lte": 100 + number}}]},
        {"total": {"sum": "amount", "by": "person", "window": "24h"}, "gt": 1_000_000 + number},
    ]
    return shapes[number % len(shapes)]


def policy_context() -> PolicyContext:
    rules = [
        {"name": f"rule-{n}", "decision": "ask" if n % 2 else "deny", "when": condition(n)}
        for n in range(RULES - 1)
    ]
    budget = {"max_steps": 5, "deadline": "1m", "max_cost": 1}
    tenant = {
        "sources": {"erp": {"python": "erp.py"}},
        "tools": {"order_part": {"source": "erp", "effect": "purchase"}},
        "agents": {"buyer": {"model": "main", "tools": ["order_part"], "budget": budget}},
        "rules": [*rules, {"name": "small", "decision": "allow", "when": {"arg": "amount", "lte": 50_000}}],
        "approvers": {"default": {"role": "purchasing"}},
    }
    config = Config.model_validate({"version": 1, "tenants": {"site": tenant}})
    trial = HypotheticalCall(
        asker=Actor("site", "ana", frozenset({"maintenance"})),
        planner="buyer",
        tool="order_part",
        arguments={},
        contract=CONTRACT,
        totals={},
    )
    return hypothetical_context(config, trial)


def time_call(given: PolicyContext, known: Precedents, number: int) -> float:
    arguments = {"order_id": str(number), "part_id": f"P-{number}", "supplier": "sales@parts.example"}
    proposed = json.dumps({**arguments, "amount": number + 0.25})
    began = time.perf_counter_ns()
    candidate = gate.admit(given, "order_part", proposed)
    verdict = gate.judge(given, candidate, known) if isinstance(candidate, Candidate) else candidate
    elapsed = time.perf_counter_ns() - began
    if verdict.ruling is None or verdict.ruling.rule != "small":
        sys.exit(f"The call did not reach the last rule: {verdict}")
    return elapsed / 1000


def main() -> None:
    given = policy_context()
    tallies = tallies_for(given.config, "site", "order_part")
    known = Precedents(totals=dict.fromkeys(tallies, Decimal("1234.50")))
    times = [time_call(given, known, number) for number in range(WARM_UP + CALLS)][WARM_UP:]
    median, slow = statistics.median(times), statistics.quantiles(times, n=100)[94]
    print(f"{RULES} rules, {CALLS} calls: median {median:.0f} microseconds, 95th percentile {slow:.0f}")
    met = median < TARGET_MICROSECONDS
    figures = {"median_us": round(median, 1), "p95_us": round(slow, 1), "target_us": TARGET_MICROSECONDS}
    print(json.dumps({"benchmark": "gate", "rules": RULES, "calls": CALLS, **figures, "met": met}))
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
