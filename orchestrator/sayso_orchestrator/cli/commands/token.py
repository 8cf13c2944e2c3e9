"""`sayso token`."""

from typing import Annotated

import typer

from sayso_orchestrator.cli.commands.options import Person, Tenant, group

app = group("Create, list and revoke API tokens.")


@app.command("create")
def create_token(tenant: Tenant = None, person: Person = None) -> None:
    """Print a new token. It is stored hashed, so it cannot be shown again."""
    from sayso_orchestrator.cli import tokens

    tokens.create(tenant, person)


@app.command("list")
def list_tokens(tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None) -> None:
    """List tokens by id."""
    from sayso_orchestrator.cli import tokens

    tokens.show(tenant)


@app.command("revoke")
def revoke_token(token_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Stop a token from working, at once."""
    from sayso_orchestrator.cli import tokens

    tokens.revoke(token_id)
