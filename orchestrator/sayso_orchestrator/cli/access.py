"""`sayso token` and `sayso console`: API tokens, and sign-in links for the console."""

from typing import Annotated

import typer

from sayso.db import tokens
from sayso.errors import BadInput
from sayso.jsondata import clean_text
from sayso.times import local_time, moment
from sayso_orchestrator.cli.options import PersonOption, TenantFilter, TenantOption
from sayso_orchestrator.cli.session import choose_actor, choose_tenant, open_runtime
from sayso_orchestrator.cli.terminal import notify, show
from sayso_orchestrator.console.sessions import LINK_MINUTES, new_link

app = typer.Typer()


@app.command("create")
def create_token(tenant_id: TenantOption = None, person: PersonOption = None) -> None:
    """Print a new token. It is stored hashed, so it cannot be shown again."""
    with open_runtime() as runtime:
        actor = choose_actor(runtime, tenant_id, person)
        with runtime.ledger.write(actor.tenant_id) as tx:
            secret = tokens.create(tx, actor.person)
    show(secret)


@app.command("list")
def list_tokens(tenant_id: TenantFilter = None) -> None:
    """List tokens by id."""
    with open_runtime() as runtime:
        for name in [choose_tenant(runtime, tenant_id)] if tenant_id else runtime.config.tenants:
            with runtime.ledger.read(name) as tx:
                issued = tokens.all_of(tx)
            zone = runtime.config.tenants[name].timezone
            for token in issued:
                created, state = moment(token.created_at), "revoked" if token.revoked_at else "live"
                show(f"{token.id}\t{name}\t{token.person}\t{local_time(created, zone)}\t{state}")


@app.command("revoke")
def revoke_token(token_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Stop a token from working, at once."""
    with open_runtime() as runtime:
        for tenant_id in runtime.config.tenants:
            with runtime.ledger.write(tenant_id) as tx:
                found = tokens.revoke(tx, clean_text(token_id))
            if found:
                show(f"Revoked {token_id}.")
                return
    raise BadInput("There is no token with that id. `sayso token list` shows the ids.")


def print_link(tenant_id: TenantOption = None, person: PersonOption = None) -> None:
    with open_runtime() as runtime:
        actor = choose_actor(runtime, tenant_id, person)
        show(new_link(runtime, actor))
    notify(f"It signs in {actor.person} once, within {LINK_MINUTES} minutes, while `sayso serve` runs.")
    if runtime.settings.public_url is None:
        notify("If that serves another address, set SAYSO_PUBLIC_URL.")
