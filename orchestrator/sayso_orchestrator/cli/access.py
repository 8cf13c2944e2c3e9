"""`sayso token` and `sayso console`: API tokens, and sign-in links for the console."""

from typing import Annotated

import typer

from sayso.db import tokens
from sayso.errors import BadInput
from sayso.jsondata import clean_text
from sayso.times import local_time, moment
from sayso_orchestrator.cli.options import PersonOption, TenantFilter, TenantOption
from sayso_orchestrator.cli.session import choose_actor, choose_tenant, duration_of, open_runtime
from sayso_orchestrator.cli.terminal import notify, show
from sayso_orchestrator.console.sessions import LINK_MINUTES, new_link
from sayso_orchestrator.runs.sessions import cancel_sessions

app = typer.Typer()


@app.command("create")
def create_token(
    tenant_id: TenantOption = None,
    person: PersonOption = None,
    agent: Annotated[
        str | None,
        typer.Option(help="An outside agent's name. The token can then only propose that agent's calls."),
    ] = None,
    expires: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="How long the token works, such as 30d. By default, for ever."),
    ] = None,
) -> None:
    """Print a new API token.

    Sayso stores only a hash, so the token cannot be shown again.
    """
    lifetime = None if expires is None else duration_of("--expires", expires)
    with open_runtime() as runtime:
        actor = choose_actor(runtime, tenant_id, person)
        tenant = runtime.config.tenants[actor.tenant_id]
        if agent is not None and tenant.outside_agent(agent) is None:
            names = ", ".join(filter(tenant.outside_agent, tenant.agents)) or "none"
            raise BadInput(f"There is no agent of that name with `external: true`. There are: {names}.")
        with runtime.ledger.write(actor.tenant_id) as tx:
            secret = tokens.create(tx, actor.person, agent=agent, lifetime=lifetime)
    show(secret)


@app.command("list")
def list_tokens(tenant_id: TenantFilter = None) -> None:
    """List the API tokens by id."""
    with open_runtime() as runtime:
        for name in [choose_tenant(runtime, tenant_id)] if tenant_id else runtime.config.tenants:
            with runtime.ledger.read(name) as tx:
                issued, now = tokens.all_of(tx), tx.now()
            zone = runtime.config.tenants[name].timezone
            for token in issued:
                has_expired = token.expires_at is not None and token.expires_at <= now
                state = "revoked" if token.revoked_at else "expired" if has_expired else "live"
                columns = [token.id, name, token.person, local_time(moment(token.created_at), zone), state]
                if token.agent:
                    columns.append(f"agent {token.agent}")
                if token.expires_at:
                    columns.append(f"until {local_time(moment(token.expires_at), zone)}")
                show("\t".join(columns))


@app.command("revoke")
def revoke_token(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="The token's id, from `sayso token list`.")],
) -> None:
    """Stop a token from working, at once.

    The calls of an agent's token that have not been sent yet are cancelled.
    """
    with open_runtime() as runtime:
        for tenant_id in runtime.config.tenants:
            with runtime.ledger.write(tenant_id) as tx:
                found = tokens.revoke(tx, clean_text(token_id))
            if found:
                cancel_sessions(runtime, tenant_id, clean_text(token_id))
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
