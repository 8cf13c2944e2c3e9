"""Starts each system with servers of its own, so that all of their CPU time is that system's."""

import itertools
import multiprocessing
import socket
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
import psutil
import psycopg

from benchmarks.end_to_end import peers
from benchmarks.end_to_end.workload import INSTRUCTIONS, MODEL, Size, question
from sayso.db import tokens
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis

_PATIENCE_SECONDS = 300
# Each counts the turns and the results that its system has stored.
_STORED = {
    "sayso": "SELECT (SELECT sum(steps) FROM runs) + (SELECT count(*) FROM calls WHERE status = 'succeeded')",
    "langgraph": "SELECT count(*) FROM checkpoints WHERE (metadata ->> 'step')::int > 0",
    "pydantic_ai_dbos": (
        "SELECT count(*) FROM dbos.operation_outputs WHERE function_name ~ '^read_|model.request$'"
    ),
}
SYSTEMS = tuple(_STORED)
SPLIT = "sayso_split"
"""Sayso with a step worker and a tool worker, in place of one worker that serves both queues."""


@dataclass
class System:
    name: str
    size: Size
    model: Any
    http: httpx2.Client
    database_url: str
    pids: dict[str, int]
    """By the part's name. A process's children count with it."""
    _jobs: Iterator[int] = field(default_factory=lambda: itertools.count(1000))
    _runs: int = 0

    def burst(self, runs: int, at_once: int) -> dict[str, float]:
        """Return each part's milliseconds of CPU time for one run. Raises unless every run was right."""
        before = self._cpu_seconds()
        with ThreadPoolExecutor(at_once) as askers:
            list(askers.map(self._ask, itertools.islice(self._jobs, runs)))
        after = self._cpu_seconds()
        self._runs += runs
        self._check_stored()
        self.model.requests.clear()
        return {part: (after[part] - before[part]) * 1000 / runs for part in self.pids}

    def _ask(self, job: int) -> None:
        response = self.http.post(
            "/v1/runs", params={"wait": _PATIENCE_SECONDS}, json={"input": question(job)}
        )
        if not response.is_success or response.json()["answer"] != self.size.right_answer(job):
            raise RuntimeError(f"{self.name} answered wrongly: {response.text} {self.model.violations[:1]}")

    def _check_stored(self) -> None:
        with psycopg.connect(self.database_url) as connection:
            [(stored,)] = connection.execute(_STORED[self.name.removesuffix("_split")]).fetchall()
        if stored != (expected := self._runs * (2 * self.size.calls + 1)):
            raise RuntimeError(f"{self.name} stored {stored} turns and results, and not {expected}.")

    def _cpu_seconds(self) -> dict[str, float]:
        used = dict.fromkeys(self.pids, 0.0)
        for part, pid in self.pids.items():
            for process in (parent := psutil.Process(pid), *parent.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    used[part] += sum(process.cpu_times()[:4])
        return used


@contextmanager
def running(name: str, size: Size, model: Any) -> Iterator[System]:
    with tempfile.TemporaryDirectory(prefix="sayso-end-to-end-") as folder, Postgres(fsync=True) as postgres:
        (tools_file := Path(folder, "erp.py")).write_text(size.code)
        with (_sayso if name.startswith("sayso") else _peer)(
            name, size, model, postgres, tools_file
        ) as system:
            system.pids["PostgreSQL"] = postgres.pid
            yield system


@contextmanager
def _sayso(name: str, size: Size, model: Any, postgres: Any, tools_file: Path) -> Iterator[System]:
    budget = {"max_steps": size.calls + 1, "deadline": "10m", "max_cost": 5}
    tenant = {
        "people": {"asker": {"roles": ["staff"]}},
        "sources": {"erp": {"python": tools_file.name}},
        "tools": {tool: {"source": "erp", "effect": "read", "roles": ["staff"]} for tool in size.tool_names},
        "agents": {
            "reader": {
                "model": "main",
                "instructions": INSTRUCTIONS,
                "tools": size.tool_names,
                "budget": budget,
            }
        },
    }
    models = {"main": model.model_config(f"openai-chat:{MODEL}")}
    with Redis() as redis:
        config = {"version": 1, "models": models, "tenants": {"site": tenant}}
        deployment: Any = Deployment(tools_file.parent, postgres, redis, config=config)
        if name != SPLIT:
            deployment.commands = {"web": deployment.commands["web"], "worker": ["worker"]}
        with deployment, _client(deployment.port) as http:
            with deployment.ledger.write("site") as tx:
                http.headers["Authorization"] = f"Bearer {tokens.create(tx, 'asker')}"
            pids = {part: process.pid for part, process in deployment.processes.items()}
            yield System(
                name, size, model, http, deployment.variables["database_url"], pids | {"Redis": redis.pid}
            )


@contextmanager
def _peer(name: str, size: Size, model: Any, postgres: Any, tools_file: Path) -> Iterator[System]:
    setup = peers.Setup(
        postgres.new_database(), f"{model.url}/v1", model.api_key, str(tools_file), size.tool_names
    )
    # Requests wait at the open socket until the peer has started, and fail if it has exited.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        process = multiprocessing.get_context("spawn").Process(
            target=peers.serve, args=(name, setup, listener)
        )
        process.start()
    try:
        with _client(port) as http:
            yield System(name, size, model, http, setup.database_url, {"Python": process.pid or 0})
    finally:
        process.kill()
        process.join()


def _client(port: int) -> httpx2.Client:
    return httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=_PATIENCE_SECONDS, trust_env=False)
