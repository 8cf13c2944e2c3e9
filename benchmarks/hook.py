"""How long `sayso hook` holds up one allowed read: `python -m benchmarks.hook`.

Each event starts a new process, as a client does, against `sayso serve` on the embedded set-up.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sayso.db import tokens
from tests.support.coding import CODING
from tests.support.deployment import SAYSO, Deployment, clean_environment

_AGENT = {"external": True, "tools": ["read_file"], "budget": {"max_steps": 1000, "deadline": "10m"}}
_TENANT = CODING | {"people": {"supervisor": {}}, "agents": {"coder": _AGENT}}


def timed(command: list[str], event: dict[str, object], token: str) -> tuple[float, float]:
    """Return the milliseconds from launch to exit, and those of CPU time."""
    env = clean_environment(SAYSO_TOKEN=token)
    cpu_before, launched = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run(command, env=env, input=json.dumps(event), text=True, check=True)
    elapsed = time.perf_counter() - launched
    return 1000 * elapsed, 1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before)


def measure(calls: int) -> dict[str, float]:
    samples: dict[str, list[tuple[float, float]]] = {"python": [], "before": [], "after": []}
    with (
        tempfile.TemporaryDirectory(prefix="sayso-hook-") as scratch,
        Deployment(Path(scratch), config={"version": 1, "tenants": {"site": _TENANT}}) as deployment,
    ):
        with deployment.ledger.write("site") as tx:
            token = tokens.create(tx, "supervisor", agent="coder")
        hook = [SAYSO, "hook", "claude-code", "--url", deployment.url]
        for number in range(calls):
            read = {
                "tool_name": "Read",
                "tool_input": {"file_path": f"{number}.txt"},
                "tool_use_id": str(number),
            }
            samples["python"].append(timed([sys.executable, "-c", ""], {}, token))
            samples["before"].append(timed(hook, {**read, "hook_event_name": "PreToolUse"}, token))
            samples["after"].append(timed(hook, {**read, "hook_event_name": "PostToolUse"}, token))
    return {
        f"{name}_{unit}": round(statistics.median(values), 1)
        for name, pairs in samples.items()
        for unit, values in zip(("ms", "cpu_ms"), zip(*pairs, strict=True), strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=20)
    if not 1 <= (calls := parser.parse_args().calls) <= 1000:
        parser.error("--calls must be from 1 to 1000")
    figures = measure(calls)
    for label, name in (("Python alone", "python"), ("Before a call", "before"), ("After it", "after")):
        print(f"{label}: median {figures[f'{name}_ms']} ms, {figures[f'{name}_cpu_ms']} ms of CPU")
    print(json.dumps({"calls": calls, **figures}))


if __name__ == "__main__":
    main()
