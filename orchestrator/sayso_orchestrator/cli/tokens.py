"""`sayso token`."""

from sayso.db import tokens
from sayso.errors import BadInput
from sayso.jsondata import clean_text
from sayso.times import moment
from sayso_orchestrator.cli import terminal
from sayso_orchestrator.cli.session import choose_actor, choose_tenant, open_runtime


def create(tenant_id: str | None, person: str | None) -> None:
    with open_runtime() as runtime:
        actor = choose_actor(runtime, tenant_id, person)
        with runtime.ledger.write(actor.tenant_id) as tx:
            secret = tokens.create(tx, actor.person)
    terminal.show(secret)


def show(tenant_id: str | None) -> None:
    with open_runtime() as runtime:
        for name in [choose_tenant(runtime, tenant_id)] if tenant_id else runtime.config.tenants:
            with runtime.ledger.read(name) as tx:
                issued = tokens.all_of(tx)
            for token in issued:
                created, state = moment(token.created_at), "revoked" if token.revoked_at else "live"
                terminal.show(f"{token.id}\t{name}\t{token.person}\t{created:%Y-%m-%d %H:%M} UTC\t{state}")


def revoke(token_id: str) -> None:
    with open_runtime() as runtime:
        for tenant_id in runtime.config.tenants:
            with runtime.ledger.write(tenant_id) as tx:
                found = tokens.revoke(tx, clean_text(token_id))
            if found:
                terminal.show(f"Revoked {token_id}.")
                return
    raise BadInput("There is no token with that id. `sayso token list` shows the ids.")
