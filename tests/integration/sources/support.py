import sys
import time
from pathlib import Path

import psutil

from sayso.config.model import Config
from sayso_workers.sources.base import Invocation

SERVERS = Path(__file__).parent / "servers"


def site(folder, source, tenants=("a", "b"), **limits):
    """A configuration in which each tenant has this source, named `erp`."""
    tenants = {tenant_id: {"sources": {"erp": source}} for tenant_id in tenants}
    config = Config.model_validate({"version": 1, "limits": limits, "tenants": tenants})
    config._folder = folder
    return config


def server(name, *arguments, **env):
    return {"mcp": {"command": [sys.executable, str(SERVERS / f"{name}.py"), *arguments], "env": env}}


def call(source, name, /, *, timeout=60, late=None, is_write=False, **arguments):
    return source.call(
        Invocation(
            name=name,
            arguments=arguments,
            person="ana",
            run_id="run-1",
            is_write=is_write,
            idempotency_key="key-1",
            timeout=timeout,
            on_late_outcome=late,
        )
    )


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
