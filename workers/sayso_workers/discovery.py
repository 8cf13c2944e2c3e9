"""Asks a source about its tools, and stores their contracts for the step workers."""

from collections.abc import Mapping

from sayso.config.model import Config
from sayso.db import Transaction, jobs, pins
from sayso.models import ANY_ARGUMENTS, Contract, Done, JobResult, Lease, Task
from sayso.runtime import Runtime
from sayso_workers.sources.base import SourceUnavailable
from sayso_workers.sources.pool import SourcePool


def describe_source(runtime: Runtime, pool: SourcePool, lease: Lease, tx: Transaction) -> JobResult:
    offers = ask_source(runtime.config, pool, lease.tenant_id, lease.subject)
    store_offers(tx, lease.subject, offers)
    jobs.wake(tx, pins.awaited(lease.subject))
    return Done()


def ask_source(
    config: Config,
    pool: SourcePool,
    tenant_id: str,
    source: str,
    person: str | None = None,
    only: str | None = None,
) -> Mapping[str, Contract | str]:
    """Return each configured tool's contract, or why it has none, by the source's name for the tool."""
    if (tenant := config.tenants.get(tenant_id)) is None or source not in tenant.sources:
        return {}
    tools = [only] if only else [tool for tool, settings in tenant.tools.items() if settings.source == source]
    names = set(map(tenant.remote_name, tools))
    if tenant.sources[source].client:
        return dict.fromkeys(names, ANY_ARGUMENTS)
    try:
        return pool.get(config, tenant_id, source, person).describe(names)
    except SourceUnavailable as error:
        return dict.fromkeys(names, str(error))


def store_offers(tx: Transaction, source: str, offers: Mapping[str, Contract | str]) -> None:
    for name, offer in sorted(offers.items()):
        if isinstance(offer, Contract):
            pins.observe(tx, source, name, offer)
        else:
            pins.note_problem(tx, source, name, offer)


def recheck_contracts(runtime: Runtime, *, at_once: bool) -> None:
    """Mark every pinned contract as needing a fresh look at its source.

    A new worker may have new code or servers, so no run plans until its tools are described again.
    """
    for tenant_id, tenant in runtime.config.tenants.items():
        in_use = {tool.source for tool in tenant.tools.values()} & tenant.sources.keys()
        with runtime.ledger.write(tenant_id) as tx:
            pins.mark_unchecked(tx)
            for source in sorted(in_use) if at_once else ():
                jobs.schedule(tx, Task.DESCRIBE_SOURCE, source)
