"""Plays the loop's part: takes steps, and stores turns as the ledger would."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sayso.config.model import Config
from sayso.models import CallStatus, Contract, Observation, Turn
from sayso_orchestrator.planners.base import Calls, Malformed, PlannerInput
from sayso_orchestrator.planners.factory import planner_for

NOW = datetime(2026, 12, 1, 9, 30, tzinfo=UTC)
BUDGET = {"max_steps": 20, "deadline": "2m", "max_cost": 1}
ORDER_SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOLS = {"read_order": Contract("Reads a work order.", ORDER_SCHEMA)}
QUESTION = "Why is order 742 still open?"


@dataclass
class Meter:
    budget: int = 10_000_000
    charges: list = field(default_factory=list)
    reservations: list = field(default_factory=list)

    @property
    def left(self):
        return self.budget - sum(self.charges)

    def reserve(self, worst_case):
        assert worst_case <= self.left
        self.reservations.append(worst_case)
        self.charges.append(worst_case)

    def settle(self, actual):
        self.charges[-1] = actual


class Driver:
    def __init__(self, config, kind, name):
        self.config, self.kind, self.name = config, kind, name
        self.meter = Meter()
        self.turns = []
        self.cache = {}
        self.arguments = {}
        self.proposal = None

    def step(self, **changes):
        given = {
            "question": QUESTION,
            "person": "ana",
            "tools": TOOLS,
            "seconds_left": 60,
            "cache": self.cache,
        } | changes
        planner_input = PlannerInput(
            started_at=NOW, turns=tuple(self.turns), arguments=self.arguments, **given
        )
        self.proposal = planner_for(self.config, "site", self.kind, self.name).propose(
            planner_input, self.meter
        )
        if isinstance(self.proposal, Malformed):
            self.refuse(self.proposal.feedback)
        elif isinstance(self.proposal, Calls) and not self.proposal.calls:
            self.observe()
        return self.proposal

    def observe(self, *results, status=CallStatus.SUCCEEDED, note=None):
        observations = [
            Observation("call", call.tool, "erp", status, result, NOW, note)
            for call, result in zip(self.proposal.calls, results, strict=True)
        ]
        self.turns.append(Turn(self._stored_memo(), observations))

    def refuse(self, feedback):
        self.turns.append(Turn(self._stored_memo(), feedback=feedback))

    def _stored_memo(self):
        return json.loads(json.dumps(self.proposal.memo, sort_keys=True, allow_nan=False))


def config_with(tenant, model=None, **top):
    models = ({"main": model} if model else {}) | top.pop("models", {})
    return Config.model_validate({"version": 1, "models": models, "tenants": {"site": tenant}, **top})


def agent_on(model, instructions="Answer from the ERP.", **top):
    agent = {"model": "main", "instructions": instructions, "budget": BUDGET}
    return Driver(config_with({"agents": {"helper": agent}}, model, **top), "agent", "helper")
