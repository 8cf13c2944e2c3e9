"""Everything that runs: five Sayso processes, their links to PostgreSQL and Redis, and the stand-ins."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.chaos.agent import Agent
from benchmarks.chaos.erp import COMPANIONS, Erp
from benchmarks.chaos.questions import CHANNELS, LINES, Kind, Question
from sayso.db import tokens
from sayso.db.engine import DatabaseUnavailable
from tests.fakes.providers import Provider
from tests.fakes.slack import Slack
from tests.support.cluster import Cluster
from tests.support.deployment import Deployment
from tests.support.link import Link
from tests.support.servers import Redis
from tests.support.sites import merged

TENANT = "site"
ASKER, BUYER, CONTROLLER = "U01", "U02", "U03"
CONTROLLERS_CHANNEL = "C099"
MAX_STEPS, MAX_COST = 8, 0.15
IDLE_SECONDS = 120
WORKERS = {"steps": ("steps", "steps-2"), "tools": ("tools", "tools-2")}

_AGENT_TOKENS = 64
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Gap:
    """The time between a backup and its restore, which Sayso has forgotten."""

    began: float
    ended: float


@dataclass(frozen=True)
class World:
    deployment: Any
    erp: Erp
    agent: Agent
    slack: Any
    lease: float
    tokens: dict[str, str]
    agent_tokens: list[str]
    links: dict[str, dict[str, Link]]
    """By server, and then by process."""
    config: dict[str, Any]
    without: str | None
    gaps: list[Gap] = field(default_factory=list)

    def was_forgotten(self, moment: float) -> bool:
        return any(gap.began <= moment <= gap.ended for gap in self.gaps)

    def end_schedules(self) -> None:
        self.deployment.configure(merged(self.config, {"tenants": {TENANT: {"schedules": None}}}))

    def request(self, person: str, method: str, path: str, key: str | None = None, **options: Any) -> Any:
        headers = {"Authorization": f"Bearer {self.tokens[person]}"} | (
            {"Idempotency-Key": key} if key else {}
        )
        return self.deployment.http.request(method, path, headers=headers, **options)

    def rows(self, query: str) -> list[Any] | None:
        """None while the database is away."""
        try:
            return list(self.deployment.sql(query))
        except DatabaseUnavailable:
            return None


@contextmanager
def running(lease: float, without: str | None = None, with_mcp: bool = False) -> Iterator[World]:
    """`without` names a safeguard in `weakened.py`. `with_mcp` gives tool workers a child process."""
    with (
        tempfile.TemporaryDirectory(prefix="sayso-chaos-") as scratch,
        Cluster(fsync=True) as postgres,
        Redis() as redis,
        Erp() as erp,
        Provider() as provider,
        Slack() as slack,
        ExitStack() as held,
    ):
        config = {
            "version": 1,
            "models": {"main": provider.model_config() | {"max_output_tokens": 2500}},
            "slack": slack.config(),
            "tenants": {TENANT: merged(_tenant(erp, slack), _history_by_mcp(erp) if with_mcp else {})},
        }
        deployment = Deployment(Path(scratch), postgres, redis, f"{int(lease * 1000)}ms", config)
        for queue, names in WORKERS.items():
            deployment.commands |= dict.fromkeys(names, deployment.commands[queue])
        links = {
            "PostgreSQL": {name: postgres.new_link() for name in deployment.commands},
            "Redis": {name: held.enter_context(Link(redis.port)) for name in deployment.commands},
        }
        for name in deployment.commands:
            deployment.extra_env[name] = {
                "SAYSO_DATABASE_URL": links["PostgreSQL"][name].in_url(deployment.variables["database_url"]),
                "SAYSO_BROKER_URL": links["Redis"][name].in_url(redis.url),
            }
        if without:
            deployment.script = str(_HERE / "weakened.py")
            deployment.env["WITHOUT"] = without
        slack.events_url = f"{deployment.url}/slack/events"
        for channel in (*CHANNELS, CONTROLLERS_CHANNEL):
            slack.add_channel(channel)
        with deployment:
            with deployment.ledger.write(TENANT) as tx:
                issued = {person: tokens.create(tx, person) for person in ("asker", "operator")}
                agent_tokens = [tokens.create(tx, "asker", agent="outsider") for _ in range(_AGENT_TOKENS)]
            yield World(
                deployment, erp, Agent(provider), slack, lease, issued, agent_tokens, links, config, without
            )


def _tenant(erp: Erp, slack: Any) -> dict[str, Any]:
    code, budget = _HERE / "erp_tools.py", {"max_steps": MAX_STEPS, "deadline": "5m"}
    read = {"source": "erp", "effect": "read", "untrusted_text": False}
    # A purchase can be looked up, and so is settled by Sayso where it can be. A note never can.
    purchase = {
        "effect": "purchase",
        "lookup": "find_purchase",
        "settle_after": "1s",
        "precheck": "check_stock",
        "may_vary": ["order_id"],
    }
    offered = ["read_order", "read_history", "add_note", "order_part"]
    return {
        "slack": {"team_id": slack.team_id},
        "people": {
            "asker": {"slack": ASKER},
            "buyer": {"slack": BUYER, "roles": ["purchasing"]},
            "controller": {"slack": CONTROLLER, "roles": ["finance"]},
            "operator": {"roles": ["ops"]},
            "robot": {"in_slack": False},
        },
        "sources": {"erp": {"python": str(code), "settings": {"port": str(erp.server_port)}}},
        "tools": dict.fromkeys(("read_order", "read_history", "read_shift", *COMPANIONS), read)
        | {
            "add_note": read | {"effect": "write", "args": {"order_id": "order"}},
            "order_part": read | purchase,
        },
        "known": {"order": [f"{digit}*" for digit in range(1, 10)]},
        "workflows": {
            name: {
                "python": f"{code}:{name}",
                "match": [rf"{kind} order (?P<order_id>\d+)"],
                "tools": [*offered[:3], "read_shift"],
                "budget": budget,
            }
            for name, kind in (("why_open", Kind.READ), ("note", Kind.NOTE), ("rounds", Kind.ROUNDS))
        },
        "schedules": {
            f"line-{line}": {
                "cron": "* * * * *",
                "person": "robot",
                "input": Question(Kind.ROUNDS, line).text,
            }
            for line in LINES
        },
        "agents": {
            "helper": {"model": "main", "tools": offered, "budget": budget | {"max_cost": MAX_COST}},
            "outsider": {
                "external": True,
                "tools": offered,
                "hold": "2s",
                "budget": {"max_steps": 10_000, "deadline": f"{IDLE_SECONDS}s"},
            },
        },
        "rules": [
            {"name": "notes", "decision": "allow", "effect": "write"},
            {
                "name": "large",
                "decision": "ask",
                "tool": "order_part",
                "when": {"arg": "part", "matches": "L-*"},
                "approvers": ["default", "finance"],
            },
        ],
        "approvers": {
            "default": {"role": "purchasing", "max_grant": "8h"},
            "finance": {"role": "finance", "channel": CONTROLLERS_CHANNEL},
        },
    }


def _history_by_mcp(erp: Erp) -> dict[str, Any]:
    command = [sys.executable, str(_HERE / "history_server.py"), str(erp.server_port)]
    return {
        "sources": {"history": {"mcp": {"command": command}}},
        "tools": {"read_history": {"source": "history"}},
    }
