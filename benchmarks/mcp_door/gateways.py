"""Starts the upstream server, and each gateway in front of it. All listen on loopback."""

import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from sayso.db import tokens
from tests.support import pip
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, free_port
from tests.support.waiting import eventually

CONTEXT_FORGE = "mcp-contextforge-gateway==1.0.7.post20260921"
_RULES = 20
_PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Door:
    """Where a client calls `read_order`."""

    url: str
    tool: str = "read_order"
    token: str | None = None


@contextmanager
def upstream(folder: Path) -> Iterator[Door]:
    port = free_port()
    with _serving([sys.executable, Path(__file__).with_name("upstream.py"), str(port)], port, folder):
        yield Door(f"http://127.0.0.1:{port}/mcp")


@contextmanager
def sayso(folder: Path, behind: Door, calls: int, *, distributed: bool) -> Iterator[Door]:
    """One process on SQLite, or a web process and two workers on PostgreSQL and Redis."""
    never = {"decision": "deny", "tool": "read_order"}
    tenant = {
        "people": {"me": {}},
        "sources": {"erp": {"mcp": {"url": behind.url}}},
        "tools": {"read_order": {"source": "erp", "effect": "read"}},
        "rules": [
            {"name": f"rule-{n}", **never, "when": {"arg": "order_id", "eq": -n}}
            for n in range(1, _RULES + 1)
        ],
        "agents": {
            "reader": {
                "external": True,
                "tools": ["read_order"],
                "budget": {"max_steps": calls, "deadline": "1h"},
            }
        },
    }
    folder.mkdir()
    with ExitStack() as running:
        servers = [running.enter_context(server()) for server in (Postgres, Redis) if distributed]
        config = {"version": 1, "tenants": {"site": tenant}}
        deployment = running.enter_context(Deployment(folder, *servers, config=config))
        with deployment.ledger.write("site") as tx:
            token = tokens.create(tx, "me", agent="reader")
        yield Door(f"{deployment.url}/mcp", token=token)


@contextmanager
def context_forge(folder: Path, behind: Door, *, sessions: bool) -> Iterator[Door]:
    """One process on SQLite. Only with `sessions` does it keep its connection to the upstream server."""
    port, python = free_port(), [sys.executable, "-S", "-m"]
    keys = ("JWT_SECRET_KEY", "AUTH_ENCRYPTION_SECRET", "PLATFORM_ADMIN_PASSWORD", "DEFAULT_USER_PASSWORD")
    env = {name: f"{secrets.token_urlsafe(40)}-aA1" for name in (*keys, "BASIC_AUTH_PASSWORD")} | {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": pip.install("contextforge", [CONTEXT_FORGE]),
        "DATABASE_URL": f"sqlite:///{folder / 'mcp.db'}",
        "CACHE_TYPE": "memory",
        "USE_STATEFUL_SESSIONS": str(sessions),
        "SSRF_ALLOW_LOCALHOST": "true",  # the upstream server is on loopback
        "RATE_LIMITING_ENABLED": "false",  # it would refuse the 101st call of a minute
        "RATE_LIMITING_REDIS_ENABLED": "false",
        "MCPGATEWAY_CATALOG_ENABLED": "false",
    }
    serve = [*python, "uvicorn", "mcpgateway.main:app", "--port", str(port), "--no-access-log"]
    with _serving([*serve, "--timeout-keep-alive", "75"], port, folder, env):
        mint = [
            *python,
            "mcpgateway.utils.create_jwt_token",
            "-u",
            "admin@example.com",
            "--admin",
            "-e",
            "60",
        ]
        token = subprocess.run(mint, env=env, cwd=folder, capture_output=True, text=True, check=True).stdout
        door = Door(f"http://127.0.0.1:{port}/mcp/", "erp-read-order", token.split()[-1])
        httpx2.post(
            f"http://127.0.0.1:{port}/gateways",
            json={"name": "erp", "url": behind.url, "transport": "STREAMABLEHTTP"},
            headers={"Authorization": f"Bearer {door.token}"},
            timeout=_PATIENCE_SECONDS,
            trust_env=False,
        ).raise_for_status()
        yield door


@contextmanager
def _serving(
    command: Sequence[str | Path], port: int, folder: Path, env: Mapping[str, str] | None = None
) -> Iterator[None]:
    folder.mkdir()
    log = folder / "log.txt"

    def is_listening() -> bool:
        if process.poll() is not None:
            sys.exit(f"{folder.name} did not start:\n{log.read_text()[-3000:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        log.open("wb") as out,
        subprocess.Popen(command, env=env, cwd=folder, stdout=out, stderr=out) as process,
    ):
        try:
            eventually(is_listening, f"{folder.name} to start", timeout=_PATIENCE_SECONDS)
            yield
        finally:
            process.kill()
