"""The task that keeps a tenant's memory in step with time and with the configuration."""

from memory_service import conflicts
from memory_service.rules import Rules
from memory_service.writing import SWEEP_EVERY_MS
from sayso.ledger import work
from sayso.ledger.work import Lease
from sayso.runtime import Runtime


def sweep_memory(runtime: Runtime, lease: Lease) -> None:
    config = runtime.config
    with runtime.ledger.write(lease.tenant) as tx:
        if lease.tenant in config.tenants:
            conflicts.reconcile_all(tx, Rules.of(config, lease.tenant), tx.now())
        work.defer(tx, lease, SWEEP_EVERY_MS / 1000)


def pass_over_review(runtime: Runtime, lease: Lease) -> None:
    """Stewards read their reviews over the API, so nothing is owed."""
    with runtime.ledger.write(lease.tenant) as tx:
        work.finish(tx, lease)
