"""The tools that an outside agent may call, with the contracts that tool workers have pinned."""

import time
from collections.abc import Collection

from sayso.config.model import Config, Tenant
from sayso.db import jobs, pins
from sayso.errors import SetupError
from sayso.models import Contract, OutsideAgent, Task
from sayso.policy.arguments import offered
from sayso.policy.gate import permitted_tools
from sayso.runtime import Runtime
from sayso_orchestrator.runs.sessions import new_run

_DESCRIBING_SECONDS = 15
_RECHECK_SECONDS = 0.05


def tools_for(runtime: Runtime, agent: OutsideAgent) -> dict[str, Contract]:
    """Return the tools that Sayso runs for this agent and person, without their fixed arguments."""
    config = runtime.config
    run, tenant = new_run(config, agent), config.tenants[agent.tenant_id]
    tools = [tool for tool in permitted_tools(tenant, run, agent.actor) if not tenant.runs_in_client(tool)]
    return {
        tool: offered(pin.usable, tenant.tools[tool])
        for tool, pin in _described(runtime, config, agent.tenant_id, tools).items()
        if pin.usable
    }


def client_tool_named(tenant: Tenant, agent: OutsideAgent, name: str) -> str | None:
    """Return the tenant's name for one of the client's own tools, such as `shell` for `Bash`."""
    settings = tenant.outside_agent(agent.name)
    own = filter(tenant.runs_in_client, settings.tools if settings else ())
    return next((tool for tool in own if tenant.remote_name(tool) == name), None)


def contract_of(runtime: Runtime, config: Config, tenant_id: str, tool: str) -> Contract | None:
    """Return a tool's pinned contract, or None while it is withheld. Raises `SetupError` if it has none."""
    pin = _described(runtime, config, tenant_id, [tool]).get(tool)
    if pin is None or pin.contract is None:
        raise SetupError(
            f"The source of {tool} has not described it, so this call was not stored. Try again shortly. "
            "`sayso tools list` shows an operator why."
        )
    return pin.usable


def _described(
    runtime: Runtime, config: Config, tenant_id: str, tools: Collection[str]
) -> dict[str, pins.Pin]:
    """Return the tools' pins, after a tool worker has had another look at any that cannot be used."""
    tenant = config.tenants[tenant_id]

    def read() -> dict[str, pins.Pin]:
        version = pins.version(runtime.ledger, tenant_id)
        return pins.of_tools_at(runtime.ledger, tenant_id, version, tenant, tools)

    found = first = read()
    if not (unusable := [tool for tool in tools if tool not in found or not found[tool].usable]):
        return found
    with runtime.ledger.write(tenant_id) as tx:
        for source in sorted({tenant.tools[tool].source for tool in unusable}):
            jobs.schedule(tx, Task.DESCRIBE_SOURCE, source)
    # Only a first look is waited for, so a source that is down does not slow every request.
    unseen = [tool for tool in unusable if tool not in first or first[tool].checked_at is None]
    give_up_at = time.monotonic() + _DESCRIBING_SECONDS
    while any(found.get(tool) == first.get(tool) for tool in unseen) and time.monotonic() < give_up_at:
        time.sleep(_RECHECK_SECONDS)
        found = read()
    return found
