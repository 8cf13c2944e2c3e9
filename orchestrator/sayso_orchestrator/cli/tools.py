"""`sayso tools`: lists pinned contracts, accepts changes to them, and discovers a source's tools."""

import getpass
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from itertools import chain, count
from typing import Annotated

import typer

from sayso.config.builtins import BUILT_INS
from sayso.config.loading import load_config
from sayso.config.model import Config, Tenant
from sayso.config.problems import listed
from sayso.config.values import VARIABLE
from sayso.db import pins
from sayso.db.pins import Pin
from sayso.errors import BadInput, Conflict
from sayso.models import Contract
from sayso.policy.arguments import reading_schema, schema_of
from sayso.runtime import Runtime
from sayso.slack.blocks import visible
from sayso_orchestrator.cli.argument_kinds import propose_kinds
from sayso_orchestrator.cli.options import TenantFilter, TenantOption
from sayso_orchestrator.cli.session import (
    choose,
    choose_tenant,
    open_runtime,
    runtime_for_sign_ins,
    settings_with_logging,
)
from sayso_orchestrator.cli.terminal import is_interactive, notify, show
from sayso_orchestrator.formats import contract_diff
from sayso_workers.discovery import ask_source, store_offers
from sayso_workers.sources.base import Offer, SourceUnavailable
from sayso_workers.sources.openapi.operations import plain_name
from sayso_workers.sources.pool import SourcePool

app = typer.Typer()


_LONGEST_NAME = 64
_LONGEST_COMMENT = 300
_REVIEW = "Review `args`, a guess: `text` and `any` are not checked as targets. What is left out is a target."
_PREFACE = (
    "# Keep only the tools that you need, and check each effect: read, write, send, purchase or delete."
)


@app.command()
def discover(
    source: Annotated[str | None, typer.Argument(help="The source to ask. By default, every source.")] = None,
    tenant_id: TenantOption = None,
) -> int:
    """Print a source's tools as configuration to review and paste.

    See docs/reference/cli.md#discovering-tools.
    """
    config = load_config(settings_with_logging("warning").config)
    tenant_id = choose("tenant", tenant_id, config.tenants)
    tenant = config.tenants[tenant_id]
    wanted = list(tenant.sources) if source is None else [choose("source", source, tenant.sources)]
    if not wanted:
        raise BadInput(f"{tenant_id} has no sources. Add one under `sources` first.")
    offers = {}
    with runtime_for_sign_ins(config) as runtime, closing(SourcePool(runtime)) as pool:
        for name in wanted:
            try:
                offers[name] = pool.get(config, tenant_id, name).discover()
            except SourceUnavailable as error:
                notify(f"{name}: {error}")
    if offers:
        taken = {*tenant.tools, *BUILT_INS}
        lines: list[str] = []
        for name, found in offers.items():
            lines += [line for offer in found for line in _entry(tenant, name, offer, taken)]
        has_tools = any(not line.startswith("#") for line in lines)
        show("\n".join([_PREFACE, "tools:" if has_tools else "tools: {}", *(f"  {line}" for line in lines)]))
    return int(len(offers) < len(wanted))


@app.command("list")
def show_all(tenant_id: TenantFilter = None) -> None:
    """List each tool's tenant, name, source, effect and state.

    The state is pinned, not seen yet, withheld, or the tool's problem.
    """
    with open_runtime() as runtime:
        config = runtime.config
        for name in [choose_tenant(runtime, tenant_id)] if tenant_id else config.tenants:
            tenant = config.tenants[name]
            with runtime.ledger.read(name) as tx:
                found = pins.of_tools(tx, tenant, tenant.tools)
            for tool, settings in tenant.tools.items():
                if not settings.is_built_in:
                    show("\t".join([name, tool, settings.source, settings.effect, _state(found.get(tool))]))


@app.command()
def accept(
    tool: Annotated[
        str | None, typer.Argument(help="The tool to accept. By default, every tool that has changed.")
    ] = None,
    tenant_id: TenantOption = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Accept without asking. Needed when there is no terminal.")
    ] = False,
) -> int:
    """Show how a tool has changed at its source, and accept the new version.

    See docs/reference/cli.md#accepting-a-change.
    """
    with open_runtime() as runtime:
        config = runtime.config
        tenant_id = choose("tenant", tenant_id, config.tenants)
        tenant = config.tenants[tenant_id]
        names = [name for name, settings in tenant.tools.items() if not settings.is_built_in]
        tools = names if tool is None else [choose("tool", tool, names)]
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
            show("\n".join(contract_diff(name, pinned, offered)))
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
    with closing(SourcePool(runtime)) as pool:
        for source in sorted({tenant.tools[tool].source for tool in pinned}):
            names = {tenant.remote_name(tool) for tool in pinned if tenant.tools[tool].source == source}
            answers = ask_source(config, pool, tenant_id, source)
            # This machine may lack the source's credentials, so its problems are not stored as the workers'.
            offers = {name: answers[name] for name in names if isinstance(answers[name], Contract)}
            for problem in sorted({str(answers[name]) for name in names - offers.keys()}):
                notify(f"{source}: {_one_line(problem)} Going by what the workers last saw.")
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


def _entry(tenant: Tenant, source: str, offer: Offer, taken: set[str]) -> Iterator[str]:
    if isinstance(offer.contract, str):
        yield _comment(f"Left out: {offer.contract}")
        return
    if VARIABLE.search(offer.name) or not offer.name:
        # Pasted, it would be replaced by an environment variable.
        yield _comment(f"Left out: the name {offer.name!r} cannot be written in a configuration.")
        return
    try:
        with reading_schema():
            schema = schema_of(offer.contract)
            arguments = schema.names
    except BadInput as error:
        yield _comment(f"Left out: {offer.name}. {error}")
        return
    if description := offer.contract.description.strip():
        yield _comment(description)
    origin = (source, offer.name)
    known = [
        tool for tool, entry in tenant.tools.items() if (entry.source, tenant.remote_name(tool)) == origin
    ]
    # An OpenAPI method tells the effect. A server's hints are not trusted, so a write is assumed.
    guess = (offer.effect_hint if tenant.sources[source].openapi else None) or "write"
    # Pasted over what is there, a guess would take a purchase out of reach of the rules on purchases.
    effect = tenant.tools[known[0]].effect if known else guess
    notes = [f"Takes {listed(arguments) or 'no arguments'}."]
    other_effect = offer.effect_hint if offer.effect_hint != effect else None
    if hints := [hint for hint in (other_effect, offer.idempotent_hint and "idempotent") if hint]:
        notes.append(f"The source hints, unverified: {', '.join(hints)}.")
    if known:
        notes.append("Already configured.")
    yield from map(_comment, notes)
    kinds = tenant.tools[known[0]].args if known else {}
    if effect != "read" and not kinds:
        guessed = {}
        # A schema that cannot be followed leaves every argument a target.
        with suppress(BadInput), reading_schema():
            guessed = propose_kinds(schema, offer.name, effect)
        if guessed:
            yield _comment(_REVIEW)
        if guessed and known:
            # Pasted over what is there, a guess would loosen a tool that is in use.
            yield f"# {_args(guessed)}"
        else:
            kinds = guessed
    taken.add(tool := known[0] if known else _free_name(offer.name, source, taken))
    remote = "" if tool == offer.name else f" name: {_scalar(offer.name)},"
    args = f", {_args(kinds)}" if kinds else ""
    yield f"{_scalar(tool)}: {{source: {_scalar(source)},{remote} effect: {effect}{args}}}"


def _args(kinds: Mapping[str, str]) -> str:
    return "args: {" + ", ".join(f"{_scalar(path)}: {_scalar(kind)}" for path, kind in kinds.items()) + "}"


def _free_name(remote: str, source: str, taken: Collection[str]) -> str:
    name = plain_name(remote.lower() if " /" in remote else remote) or "tool"
    numbered = (f"{name[: _LONGEST_NAME - 1 - len(str(number))]}_{number}" for number in count(2))
    options = chain([name[:_LONGEST_NAME], plain_name(f"{source} {name}")[:_LONGEST_NAME]], numbered)
    return next(option for option in options if option not in taken)


def _scalar(text: str) -> str:
    is_keyword = text.lower() in ("true", "false", "null")
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", text) and not is_keyword
    # JSON's escapes are YAML's too, but JSON leaves DEL as it is.
    return text if is_plain else json.dumps(text).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    """Turn any text into a YAML comment of one line."""
    line = " ".join(text.split())
    return f"# {visible(line[:_LONGEST_COMMENT])}{'...' * (len(line) > _LONGEST_COMMENT)}"
