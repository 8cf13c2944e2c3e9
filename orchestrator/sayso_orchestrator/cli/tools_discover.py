"""`sayso tools discover`: a source's tools, as configuration to review."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import chain, count

from sayso.config.builtins import BUILT_INS
from sayso.config.loading import load_config
from sayso.config.model import Tenant
from sayso.config.problems import listed
from sayso.config.values import VARIABLE, Effect
from sayso.errors import BadInput
from sayso.policy.arguments import reading_schema, schema_of
from sayso.redaction import configure_logging
from sayso.settings import read_settings
from sayso.slack.blocks import visible
from sayso_orchestrator.cli.session import choose
from sayso_orchestrator.cli.terminal import remark, show
from sayso_workers.sources.base import Offer, SourceUnavailable
from sayso_workers.sources.openapi.operations import plain_name
from sayso_workers.sources.pool import SourcePool

_LONGEST_NAME = 64
_LONGEST_COMMENT = 300
_PREFACE = (
    "# Keep only the tools that you need, and check each effect: read, write, send, purchase or delete."
)


def discover(source: str | None, tenant_id: str | None) -> int:
    """Returns the exit status. It opens no database, and pins nothing."""
    settings = read_settings()
    configure_logging(settings.log_level or "warning")
    config = load_config(settings.config)
    tenant_id = choose("tenant", tenant_id, config.tenants)
    tenant = config.tenants[tenant_id]
    wanted = list(tenant.sources) if source is None else [choose("source", source, tenant.sources)]
    if not wanted:
        raise BadInput(f"{tenant_id} has no sources. Add one under `sources` first.")
    offers = {}
    with closing(SourcePool()) as pool:
        for name in wanted:
            try:
                offers[name] = pool.get(config, tenant_id, name).discover()
            except SourceUnavailable as error:
                remark(f"{name}: {error}")
    if offers:
        taken = {*tenant.tools, *BUILT_INS}
        lines = [
            line
            for name, found in offers.items()
            for offer in found
            for line in _entry(tenant, name, offer, taken)
        ]
        has_tools = any(not line.startswith("#") for line in lines)
        show("\n".join([_PREFACE, "tools:" if has_tools else "tools: {}", *(f"  {line}" for line in lines)]))
    return int(len(offers) < len(wanted))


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
            arguments = schema_of(offer.contract).names
    except BadInput as error:
        yield _comment(f"Left out: {offer.name}. {error}")
        return
    if description := offer.contract.description.strip():
        yield _comment(description)
    origin = (source, offer.name)
    known = [tool for tool, each in tenant.tools.items() if (each.source, tenant.remote_name(tool)) == origin]
    # Pasted over what is there, a guess would take a purchase out of reach of the rules on purchases.
    effect = tenant.tools[known[0]].effect if known else _known_effect(tenant, source, offer)
    notes = [f"Takes {listed(arguments) or 'no arguments'}."]
    hints = [
        offer.effect_hint if offer.effect_hint != effect else None,
        offer.idempotent_hint and "idempotent",
    ]
    if any(hints):
        notes.append(f"The source hints, unverified: {', '.join(hint for hint in hints if hint)}.")
    if known:
        notes.append("Already configured.")
    yield from map(_comment, notes)
    taken.add(tool := known[0] if known else _free_name(offer.name, source, taken))
    remote = "" if tool == offer.name else f" name: {_scalar(offer.name)},"
    yield f"{_scalar(tool)}: {{source: {_scalar(source)},{remote} effect: {effect}}}"


def _known_effect(tenant: Tenant, source: str, offer: Offer) -> Effect:
    """HTTP defines what a method does. What a server says of its own tools is only a claim."""
    return (offer.effect_hint if tenant.sources[source].openapi else None) or "write"


def _free_name(remote: str, source: str, taken: Collection[str]) -> str:
    name = plain_name(remote.lower() if " /" in remote else remote) or "tool"
    numbered = (f"{name[: _LONGEST_NAME - 1 - len(str(number))]}_{number}" for number in count(2))
    options = chain([name[:_LONGEST_NAME], plain_name(f"{source} {name}")[:_LONGEST_NAME]], numbered)
    return next(option for option in options if option not in taken)


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", text) and text.lower() not in (
        "true",
        "false",
        "null",
    )
    # JSON's escapes are YAML's too, but JSON leaves DEL as it is.
    return text if is_plain else json.dumps(text).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    """One line, whatever the text holds."""
    line = " ".join(text.split())
    return f"# {visible(line[:_LONGEST_COMMENT])}{'...' * (len(line) > _LONGEST_COMMENT)}"
