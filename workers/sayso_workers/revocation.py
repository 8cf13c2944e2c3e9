"""Revokes a hosted MCP server's tokens once the configuration no longer uses them.

That is when their person or source was removed, or the source got another `url` or `sign_in`.
"""

from typing import TYPE_CHECKING

import httpx2

from sayso.config.model import Config, Tenant
from sayso.config.tools import McpServer
from sayso.db import Transaction, jobs, sign_ins
from sayso.models import Done, JobResult, Lease, Task, WaitFor
from sayso.people import find_actor
from sayso.runtime import Runtime
from sayso_workers.sources.base import SourceUnavailable, read_setting

if TYPE_CHECKING:
    from sayso_workers.sources.mcp.token_store import Grant

# Long enough to undo a slip in the file, and for every worker to have the same configuration.
_GRACE_MS = 10 * 60 * 1000


def start_revocations(runtime: Runtime, seen: dict[str, Config]) -> None:
    """Schedule a job for each sign-in that is no longer used. `seen` keeps that to once per configuration."""
    config = runtime.config
    for tenant_id, tenant in config.tenants.items():
        if seen.get(tenant_id) is config:
            continue
        if unused := _unused(runtime, tenant_id, tenant):
            with runtime.ledger.write(tenant_id) as tx:
                for key in unused:
                    jobs.schedule(tx, Task.REVOKE_SIGN_IN, key, at=tx.now() + _GRACE_MS)
        seen[tenant_id] = config


def revoke_sign_in(runtime: Runtime, lease: Lease, _tx: Transaction) -> JobResult:
    """Sign an account out, unless its person or source has come back."""
    config, tenant_id = runtime.config, lease.tenant_id
    if seconds := runtime.live_config.write_delay(config):
        return WaitFor(seconds)
    tenant = config.tenants.get(tenant_id)
    if tenant is None or (grant := _unused(runtime, tenant_id, tenant).get(lease.subject)) is None:
        return Done()
    from sayso_workers.sources.mcp.sign_in import BY_SAYSO, Account

    names, can_revoke = (runtime, tenant_id, grant.source, grant.account), True
    try:
        account = Account(*names, grant.server.model_copy(update={"url": grant.url}))
    except SourceUnavailable:
        # A variable of its proxy or client has gone too. The tokens are not sent by another way.
        account, can_revoke = Account(*names, McpServer(url=grant.url)), False
    account.sign_out(BY_SAYSO, revoke=can_revoke)
    return Done()


def _unused(runtime: Runtime, tenant_id: str, tenant: Tenant) -> "dict[str, Grant]":
    with runtime.ledger.read(tenant_id) as tx:
        if not sign_ins.grant_keys(tx):
            return {}
    from sayso_workers.sources.mcp.token_store import TokenStore  # the SDK takes a second to import

    with runtime.ledger.read(tenant_id) as tx:
        grants = TokenStore(runtime.ledger, runtime.keys, tenant_id).grants(tx)
        return {grant.key: grant for grant in grants if not _is_used(tx, tenant, grant)}


def _is_used(tx: Transaction, tenant: Tenant, grant: "Grant") -> bool:
    # Otherwise whoever is given this name next would act with the account of the person who left.
    if grant.account and find_actor(tx, tenant, grant.account) is None:
        return False
    declared = tenant.sources.get(grant.source)
    if (
        declared is None
        or declared.mcp is None
        or declared.sign_in != ("person" if grant.account else "tenant")
    ):
        return False
    try:
        return str(httpx2.URL(read_setting(declared.mcp.url or ""))) == grant.url
    except (SourceUnavailable, httpx2.InvalidURL):
        return True  # this worker cannot tell
