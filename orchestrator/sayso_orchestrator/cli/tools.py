"""`sayso tools list` and `sayso tools accept`: pinned contracts, and changes to them."""

import getpass
import os
from collections.abc import Collection
from contextlib import closing

import typer

from sayso.config.model import Config
from sayso.db import pins
from sayso.db.pins import Pin
from sayso.errors import BadInput, Conflict
from sayso.models.contract import Contract
from sayso.runtime import Runtime
from sayso.slack.blocks import visible
from sayso_orchestrator.cli.session import choose, choose_tenant, open_runtime
from sayso_orchestrator.cli.terminal import is_interactive, remark, show
from sayso_orchestrator.contract_changes import difference
from sayso_workers.discovery import ask_source, store_offers
from sayso_workers.sources.pool import SourcePool


def show_all(tenant_id: str | None) -> None:
    with open_runtime() as runtime:
        config = runtime.config
        for name in [choose_tenant(runtime, tenant_id)] if tenant_id else config.tenants:
            tenant = config.tenants[name]
            with runtime.ledger.read(name) as tx:
                found = pins.of_tools(tx, tenant, tenant.tools)
            for tool, settings in tenant.tools.items():
                if not settings.is_built_in:
                    show("\t".join([name, tool, settings.source, settings.effect, _state(found.get(tool))]))


def accept(tool: str | None, tenant_id: str | None, yes: bool) -> int:
    """Returns the exit status, which is 1 when a change was declined."""
    with open_runtime() as runtime:
        config = runtime.config
        tenant_id = choose("tenant", tenant_id, config.tenants)
        tenant = config.tenants[tenant_id]
        listed = [name for name, settings in tenant.tools.items() if not settings.is_built_in]
        tools = listed if tool is None else [choose("tool", tool, listed)]
        # Two tools may be one and the same at their source.
        changes = {
            (tenant.tools[name].source, tenant.remote_name(name)): (name, pin.contract, pin.offered)
            for name, pin in _fresh_pins(runtime, config, tenant_id, tools).items()
            if pin.contract and pin.offered
        }
        if not changes:
            show("No change is waiting to be accepted.")
        declined = False
        for (source, remote), (name, pinned, offered) in changes.items():
            show("\n".join(difference(name, pinned, offered)))
            if not (yes or (is_interactive() and typer.confirm(f"Accept this change to {name}?"))):
                declined = True
                continue
            with runtime.ledger.write(tenant_id) as tx:
                if not pins.accept(tx, source, remote, offered.digest, _operator()):
                    raise Conflict(f"What was shown for {name} is no longer on offer. Run this again.")
            show(f"Accepted {name}.")
    if declined and not is_interactive():
        raise BadInput("There is no terminal to confirm on. Read the change above, then give --yes.")
    return int(declined)


def _state(pin: Pin | None) -> str:
    if pin is None:
        return "not seen yet"
    if pin.offered:
        return "withheld: it has changed, see `sayso tools accept`"
    return f"problem: {_one_line(pin.problem)}" if pin.problem else "pinned"


def _fresh_pins(runtime: Runtime, config: Config, tenant_id: str, tools: Collection[str]) -> dict[str, Pin]:
    tenant = config.tenants[tenant_id]
    with runtime.ledger.read(tenant_id) as tx:
        pinned = [tool for tool, pin in pins.of_tools(tx, tenant, tools).items() if pin.contract]
    with closing(SourcePool()) as pool:
        for source in sorted({tenant.tools[tool].source for tool in pinned}):
            names = {tenant.remote_name(tool) for tool in pinned if tenant.tools[tool].source == source}
            answers = ask_source(config, pool, tenant_id, source)
            # This machine may lack the source's credentials, so its problems are not stored as the workers'.
            offers = {name: answers[name] for name in names if isinstance(answers[name], Contract)}
            for problem in sorted({str(answers[name]) for name in names - offers.keys()}):
                remark(f"{source}: {_one_line(problem)} Going by what the workers last saw.")
            with runtime.ledger.write(tenant_id) as tx:
                store_offers(tx, source, offers)
    with runtime.ledger.read(tenant_id) as tx:
        return pins.of_tools(tx, tenant, pinned)


def _one_line(text: str) -> str:
    return visible(" ".join(text.split()))


def _operator() -> str:
    try:
        return visible(getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
