"""The workload on Sayso as shipped: two workers, and questions stored as a front door stores them."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.throughput.systems import TURNS
from sayso.models import Actor
from sayso.runtime import Runtime
from sayso_orchestrator.runs.start import Question, start_run
from sayso_orchestrator.worker_app import work_gets_done
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis

BUSY, QUIET = "site", "quiet"
LONG_RUN_STEPS = 105
SHARED_WORKERS = (["worker"], ["worker"])
SPLIT_WORKERS = (["worker", "--queue", "steps"], ["worker", "--queue", "tools"])
_RULES = 20
_ASKERS = 2
_CODE = f"""
import time


def read_order(order_id: str) -> dict[str, str]:
    return {{"id": order_id, "status": "open"}}


def slow(run, seconds: float) -> str:
    time.sleep(seconds)  # once for each step, as the function is replayed from the top
    for number in range(1, {TURNS}):
        run.call("read_order", order_id=str(number))
    return "Done."
"""


class Sayso:
    def __init__(self, deployment: Any, runtime: Runtime) -> None:
        self.database_url = str(deployment.variables["database_url"])
        # Only those since now, so that polling costs no more when old runs are stored.
        self.accepted = (
            f"SELECT count(*) FROM runs WHERE tenant = '{BUSY}' AND stop_reason = 'accepted' "
            f"AND finished_at > {int(time.time() * 1000)}"
        )
        self.runtime = runtime
        self.deployment = deployment

    @property
    def pids(self) -> list[int]:
        return [os.getpid(), *(process.pid for process in self.deployment.processes.values())]

    def submit(self, count: int, turn_seconds: float = 0) -> None:
        question = Question(f"slowly {turn_seconds}" if turn_seconds else "How are orders 1 and 2?")
        if count == 1:
            self.ask(question)
            return
        with ThreadPoolExecutor(_ASKERS) as askers:
            list(askers.map(self.ask, [question] * count))

    def ask(self, question: Question, tenant_id: str = BUSY) -> str:
        return start_run(self.runtime, Actor(tenant_id, "asker", frozenset({"staff"})), question)[0].id


@contextmanager
def running_sayso(
    postgres: Postgres, *, inline: bool = False, workers: Sequence[list[str]] = SHARED_WORKERS
) -> Iterator[Sayso]:
    """Start one `sayso` process for each command in `workers`."""
    with tempfile.TemporaryDirectory(prefix="sayso-throughput-") as name, Redis() as redis:
        (folder := Path(name)).joinpath("erp.py").write_text(_CODE)
        config = {"version": 1, "tenants": {BUSY: _tenant(inline), QUIET: _tenant(inline)}}
        deployment: Any = Deployment(folder, postgres, redis, config=config)
        deployment.commands = {f"worker-{number}": command for number, command in enumerate(workers)}
        with deployment, closing(Runtime.open(deployment.settings)) as runtime, work_gets_done(runtime):
            yield Sayso(deployment, runtime)


def _tenant(inline: bool) -> dict[str, Any]:
    def agent(turns: int) -> dict[str, Any]:
        reads = [
            {"calls": [{"tool": "read_order", "arguments": {"order_id": str(n)}}]} for n in range(1, turns)
        ]
        budget = {"max_steps": turns, "deadline": "10m", "max_cost": 1}
        return {"script": [*reads, {"answer": "Done."}], "tools": ["read_order"], "budget": budget}

    # Each covers the read and none matches, so every call is tested against all of them.
    rules = [
        {
            "name": f"rule-{n}",
            "decision": "deny",
            "tool": "read_order",
            "when": {"arg": "order_id", "eq": f"x{n}"},
        }
        for n in range(_RULES)
    ]
    tool = {
        "source": "erp",
        "effect": "read",
        "roles": ["staff"],
        "trusted": {"id": "order_id"},
        "inline": inline,
    }
    slow = {"python": "erp.py:slow", "match": [r"^slowly (?P<seconds>\S+)"], "tools": ["read_order"]}
    return {
        "people": {"asker": {"roles": ["staff"]}},
        "sources": {"erp": {"python": "erp.py"}},
        "tools": {"read_order": tool},
        "workflows": {"slow": slow | {"budget": {"max_steps": TURNS, "deadline": "10m"}}},
        "agents": {"short": agent(TURNS), "long": agent(LONG_RUN_STEPS)},
        "rules": rules,
    }
