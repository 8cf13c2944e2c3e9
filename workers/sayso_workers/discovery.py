"""Asks a source about its tools, and stores their contracts for the step workers."""

from collections.abc import Mapping

from sayso.config.model import Config
from sayso.db import jobs, pins
from sayso.db.jobs import Lease, Task
from sayso.db.scope import Tx
from sayso.models.contract import Contract
from sayso.runtime import Runtime
from sayso_workers.sources.base import SourceUnavailable
from sayso_workers.sources.pool import SourcePool


def describe_source(runtime: Runtime, pool: SourcePool, lease: Lease) -> None:
    offers = ask_source(runtime.config, pool, lease.tenant, lease.subject)
    with runtime.ledger.write(lease.tenant) as tx:
        store_offers(tx, lease.subject, offers)
        jobs.finish(tx, lease)
        jobs.wake(tx, pins.awaited(lease.subject))


def ask_source(config: Config, pool: SourcePool, tenant: str, source: str) -> Mapping[str, Contract | str]:
    """The contract of each configured tool, or why there is none, by the source's name for it."""
    if (site := config.tenants.get(tenant)) is None or source not in site.sources:
        return {}
    names = {site.remote_name(tool) for tool, settings in site.tools.items() if settings.source == source}
    try:
        return pool.get(config, tenant, source).describe(names)
    except SourceUnavailable as error:
        return dict.fromkeys(names, str(error))


def store_offers(tx: Tx, source: str, offers: Mapping[str, Contract | str]) -> None:
    for name, offer in sorted(offers.items()):
        if isinstance(offer, Contract):
            pins.observe(tx, source, name, offer)
        else:
            pins.note_problem(tx, source, name, offer)


def recheck_contracts(runtime: Runtime, *, at_once: bool) -> None:
    """A new worker may have new code or servers, so no run plans until its tools are described again."""
    for tenant, site in runtime.config.tenants.items():
        with runtime.ledger.write(tenant) as tx:
            pins.mark_unchecked(tx)
            for source in (
                sorted({tool.source for tool in site.tools.values()} & site.sources.keys()) if at_once else ()
            ):
                jobs.schedule(tx, Task.DESCRIBE_SOURCE, source)
