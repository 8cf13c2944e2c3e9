"""Chooses whose sign-in a connection to a hosted MCP server uses."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sayso.config.model import Tenant
from sayso.config.tools import McpServer
from sayso.db import sign_ins
from sayso.people import find_actor
from sayso.runtime import Runtime
from sayso_workers.sources.base import SourceUnavailable

if TYPE_CHECKING:
    from sayso_workers.sources.mcp.sign_in import Account

Authorizer = Callable[[McpServer], "Account"]


def choose_account(
    runtime: Runtime | None, tenant_id: str, tenant: Tenant, source: str, person: str | None
) -> str | None:
    """Return the account for this person's calls, or None if the source has no sign-in.

    With no person, the source is only asked for its tools. An operator's sign-in is preferred for that.
    """
    declared = tenant.sources[source]
    if person is not None or not declared.is_personal:
        return declared.account_of(person or "")
    if runtime is None:
        raise _nobody(source)
    with runtime.ledger.read(tenant_id) as tx:
        first = None
        for row in sign_ins.in_force(tx, source):
            if actor := row.account and find_actor(tx, tenant, row.account):
                if actor.is_ops:
                    return actor.person
                first = first or actor.person
    if first is None:
        raise _nobody(source)
    return first


def authorizer(runtime: Runtime | None, tenant_id: str, source: str, account: str) -> Authorizer:
    """Return a function that opens the account. It imports the SDK, so it runs on the connection's thread."""

    def open_account(server: McpServer) -> "Account":
        if runtime is None:
            raise _nobody(source)
        from sayso_workers.sources.mcp.sign_in import Account

        return Account(runtime, tenant_id, source, account, server)

    return open_account


def _nobody(source: str) -> SourceUnavailable:
    return SourceUnavailable(f"Sign in to {source} first, under Connections in the console.")
