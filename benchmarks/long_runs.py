"""How a run's CPU time grows with its length: `python -m benchmarks.long_runs`.

One worker serves both queues, on PostgreSQL and Redis. An agent calls a stand-in for its model through
the provider's SDK. The CPU time is the worker's alone. The last line is JSON, with both ratios.
"""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import psutil

from sayso.models import Actor
from sayso.runtime import Runtime
from sayso_orchestrator.runs.start import Question, start_run
from sayso_orchestrator.worker_app import work_gets_done
from tests.fakes.providers import Provider, call, say
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis

MODELS = {
    "chat": "openai-chat:stand-in",
    "responses": "openai:gpt-6.1-sol",
    "anthropic": "anthropic:claude-sonnet-5-5",
}
# The short and the long run: an agent's steps, and a workflow's calls.
LENGTHS = {"agent": (20, 200), "workflow": (50, 500)}
_POLL_SECONDS = 0.02
_CODE = """
def read_order(order_id: str) -> dict[str, str]:
    return {"id": order_id, "status": "open"}


def read_all(run, count: int) -> str:
    for number in range(count):
        run.call("read_order", order_id=str(number))
    return "Done."
"""


def main() -> None:
    parser = argparse.ArgumentParser(description="CPU time for long runs against short ones.")
    parser.add_argument("--api", choices=MODELS, default="chat")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="sayso-long-runs-") as folder,
        Postgres(fsync=True) as postgres,
        Redis() as redis,
        Provider() as provider,
    ):
        provider.respond = _reply
        Path(folder, "erp.py").write_text(_CODE)
        config = _config(provider.model_config(MODELS[options.api]))
        deployment: Any = Deployment(Path(folder), postgres, redis, config=config)
        deployment.commands = {"worker": ["worker"]}
        with deployment, closing(Runtime.open(deployment.settings)) as runtime, work_gets_done(runtime):
            ratios = {kind: _ratio(deployment, runtime, kind, options.rounds) for kind in LENGTHS}
    print(json.dumps(ratios))


def _ratio(deployment: Any, runtime: Runtime, kind: str, rounds: int) -> float:
    """Return the median ratio. A round is ten short runs and a long one, so both are timed equally well."""
    short, long = LENGTHS[kind]
    _cpu_seconds(deployment, runtime, f"{kind} {short}", runs=2)  # warm-up
    ratios = []
    for _ in range(rounds):
        short_cpu = _cpu_seconds(deployment, runtime, f"{kind} {short}", runs=long // short)
        long_cpu = _cpu_seconds(deployment, runtime, f"{kind} {long}", runs=1)
        ratios.append(long_cpu / short_cpu)
        print(f"{kind}: {short_cpu:.3f} s for {short}, {long_cpu:.3f} s for {long}, {ratios[-1]:.1f} times")
    return round(statistics.median(ratios), 1)


def _cpu_seconds(deployment: Any, runtime: Runtime, question: str, runs: int) -> float:
    """Return the worker's CPU time for one run, as the mean of some that run one after another."""
    worker = psutil.Process(deployment.processes["worker"].pid)

    def used() -> float:
        return sum(sum(process.cpu_times()[:4]) for process in (worker, *worker.children(recursive=True)))

    before = used()
    for _ in range(runs):
        run, _ = start_run(runtime, Actor("site", "asker", frozenset({"staff"})), Question(question))
        query = "SELECT stop_reason FROM runs WHERE tenant = 'site' AND id = :id"
        while not (reason := deployment.sql(query, id=run.id)[0].stop_reason):
            time.sleep(_POLL_SECONDS)
        if reason != "accepted":
            raise RuntimeError(f"The run for {question!r} stopped with {reason}.")
    return (used() - before) / runs


def _reply(request: Any) -> Any:
    step, steps = len(request.tool_results) + 1, int(request.user_texts[0].split()[-1])
    return say("Done.") if step == steps else call("read_order", {"order_id": str(step)})


def _config(model: dict[str, Any]) -> dict[str, Any]:
    budget = {"max_steps": 1000, "deadline": "10m", "max_cost": 1000}
    common = {"tools": ["read_order"], "budget": budget}
    tenant = {
        "people": {"asker": {"roles": ["staff"]}},
        "sources": {"erp": {"python": "erp.py"}},
        "tools": {"read_order": {"source": "erp", "effect": "read", "roles": ["staff"]}},
        "workflows": {
            "read_all": {"python": "erp.py:read_all", "match": [r"^workflow (?P<count>\d+)"], **common}
        },
        "agents": {"reader": {"model": "main", "instructions": "Read every order.", **common}},
    }
    return {"version": 1, "models": {"main": model}, "tenants": {"site": tenant}}


if __name__ == "__main__":
    main()
