"""How quickly Sayso starts, and what it costs while idle: `python -m benchmarks.footprint`."""

import argparse
import json
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from ruamel.yaml import YAML

from sayso_orchestrator.demo.site import write_site
from tests.fakes.providers import Provider, call, say
from tests.support.deployment import SAYSO, Deployment, clean_environment

Figures = dict[str, float]

_MODEL = "anthropic:claude-sonnet-4-6"  # Anthropic's SDK is the largest
_AGENT = {
    "model": "main",
    "tools": ["read_order"],
    "budget": {"max_steps": 5, "deadline": "1m", "max_cost": 1},
}
_QUESTIONS = ("Why is work order 742 still open?", "What does pump-19 need?")  # a workflow's, and an agent's
_SETTLE_SECONDS = 2
_MB = 1_000_000


@dataclass(frozen=True)
class Row:
    label: str
    key: str
    unit: str
    target: float | None = None


_ROWS = (
    Row("sayso --help", "help_seconds", "s", 0.3),
    Row("  CPU time", "help_cpu_seconds", "s"),
    Row("Demo, launch to answer", "demo_seconds", "s", 5),
    Row("  CPU time to its exit, with the ERP", "demo_cpu_seconds", "s"),
    Row("Idle, with Python tools: memory", "idle_python_mb", "MB", 250),
    Row("  CPU", "idle_python_cpu_percent", "% of a core", 3),
    Row("Idle, with an MCP server: memory", "idle_mcp_own_mb", "MB", 250),
    # The MCP server is the operator's own program, of any size, so it is shown but has no target.
    Row("  with the sample ERP's process", "idle_mcp_mb", "MB"),
    Row("  CPU", "idle_mcp_cpu_percent", "% of a core", 3),
)


def time_command(name: str, argument: str, awaited: str) -> Figures:
    """From launch until the awaited words are printed. CPU time is less disturbed by a busy machine."""
    cpu_before, launched, elapsed = _cpu_of_ended_children(), time.perf_counter(), None
    with subprocess.Popen(
        [SAYSO, argument],
        env=clean_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        for line in process.stdout or ():
            if elapsed is None and awaited in line:
                elapsed = time.perf_counter() - launched
    if process.returncode or elapsed is None:
        sys.exit(f"`sayso {argument}` failed, or never printed {awaited!r}. Run it to see why.")
    return {f"{name}_seconds": elapsed, f"{name}_cpu_seconds": _cpu_of_ended_children() - cpu_before}


def watch_idle_server(name: str, make_site: Callable[[Path], Path], seconds: float) -> Figures:
    """Children included, and only once the model's SDK and the tools have been loaded and used."""
    with tempfile.TemporaryDirectory(prefix="sayso-footprint-") as scratch, Provider() as provider:
        config = YAML(typ="safe").load(make_site(Path(scratch)))
        config["models"] = {"main": {"name": _MODEL, "base_url": provider.url, "api_key": provider.api_key}}
        tenant_id, tenant = next(iter(config["tenants"].items()))
        tenant |= {"people": {"asker": {}}, "agents": {"helper": _AGENT}}
        provider.script(call("read_order", {"order_id": "742"}), say("It needs part P-17."))
        with Deployment(Path(scratch), config=config) as deployment:
            _ask_questions(deployment, tenant_id)
            time.sleep(_SETTLE_SECONDS)
            server = psutil.Process(deployment.process("web").pid)
            family = [server, *server.children(recursive=True)]
            cpu_before, began = _cpu_of(family), time.perf_counter()
            time.sleep(seconds)
            return {
                f"{name}_cpu_percent": 100 * (_cpu_of(family) - cpu_before) / (time.perf_counter() - began),
                f"{name}_mb": sum(member.memory_info().rss for member in family) / _MB,
                f"{name}_own_mb": server.memory_info().rss / _MB,
            }


def _write_starter(folder: Path) -> Path:
    subprocess.run(
        [SAYSO, "init"], env=clean_environment(), cwd=folder, stdout=subprocess.DEVNULL, check=True
    )
    return folder / "sayso.yaml"


def _ask_questions(deployment: Any, tenant_id: str) -> None:
    token = deployment.sayso("token", "create", "--tenant", tenant_id, "--person", "asker").stdout
    deployment.http.headers["Authorization"] = f"Bearer {token.strip()}"
    for question in _QUESTIONS:
        run = deployment.http.post("/v1/runs", json={"input": question}).raise_for_status().json()
        while run["status"] == "running":
            time.sleep(0.1)
            run = deployment.http.get(f"/v1/runs/{run['id']}").raise_for_status().json()
        if run["stop_reason"] != "accepted":
            sys.exit(f"The server did not answer {question!r}: {run['answer']}")


def _cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_of(processes: list[psutil.Process]) -> float:
    return sum(times.user + times.system for times in map(psutil.Process.cpu_times, processes))


def _launches() -> Figures:
    return time_command("help", "--help", "Commands:") | time_command("demo", "demo", "P-17")


def _report(samples: list[Figures], load: float) -> bool:
    """Print the table and the JSON, and return whether every target was met."""
    medians, missed = {}, []
    print(f"{'':38}{'Median':>8}{'Least':>8}{'Most':>8}  {'Unit':13}Target")
    for row in _ROWS:
        values = [sample[row.key] for sample in samples]
        medians[row.key] = round(median := statistics.median(values), 3)
        verdict = ""
        if row.target is not None:
            verdict = f"under {row.target}: {'met' if median < row.target else 'MISSED'}"
            missed += [] if median < row.target else [row.key]
        numbers = "".join(f"{value:8.2f}" for value in (median, min(values), max(values)))
        print(f"{row.label:38}{numbers}  {row.unit:13}{verdict}".rstrip())
    machine = {"cores": os.cpu_count(), "python": platform.python_version(), "load_before": round(load, 2)}
    print(json.dumps({**medians, "missed": missed, "runs": len(samples), **machine}))
    return not missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="how many times to measure each figure")
    parser.add_argument("--idle-seconds", type=float, default=10, help="how long to watch each idle server")
    options = parser.parse_args()
    if options.runs < 1 or not options.idle_seconds > 0:
        parser.error("--runs and --idle-seconds must be more than zero")

    load = os.getloadavg()[0]
    _launches()  # not counted: it fills the file cache, and compiles bytecode as an installation does
    samples = [
        _launches()
        | watch_idle_server("idle_python", _write_starter, options.idle_seconds)
        | watch_idle_server("idle_mcp", write_site, options.idle_seconds)
        for _ in range(options.runs)
    ]
    sys.exit(0 if _report(samples, load) else 1)


if __name__ == "__main__":
    main()
