"""`sayso approvals`."""

from typing import Annotated

import typer

from sayso_orchestrator.cli.commands.options import AsJson, Confirmed, Digest, Person, Tenant, group

app = group("List approvals, and decide on them.")


@app.command("list")
def list_approvals(tenant: Tenant = None, person: Person = None, as_json: AsJson = False) -> None:
    """Show the pending approvals that a person may read."""
    from sayso_orchestrator.cli import approving

    approving.show_pending(tenant, person, as_json)


@app.command("show")
def show_approval(
    approval_id: Annotated[str, typer.Argument(metavar="ID")],
    tenant: Tenant = None,
    person: Person = None,
    as_json: AsJson = False,
) -> None:
    """Show one approval in full, open or closed."""
    from sayso_orchestrator.cli import approving

    approving.show_one(approval_id, tenant, person, as_json)


@app.command()
def approve(
    approval_id: Annotated[str, typer.Argument(metavar="ID")],
    tenant: Tenant = None,
    person: Person = None,
    digest: Digest = None,
    confirmed: Confirmed = False,
) -> None:
    """Approve a call."""
    from sayso_orchestrator.cli import approving

    approving.give_verdict("approve", approval_id, tenant, person, digest, confirmed=confirmed)


@app.command()
def reject(
    approval_id: Annotated[str, typer.Argument(metavar="ID")],
    tenant: Tenant = None,
    person: Person = None,
    digest: Digest = None,
    reason: Annotated[str | None, typer.Option(help="The planner is told it.")] = None,
) -> None:
    """Reject a call."""
    from sayso_orchestrator.cli import approving

    approving.give_verdict("reject", approval_id, tenant, person, digest, reason=reason)


@app.command()
def edit(
    approval_id: Annotated[str, typer.Argument(metavar="ID")],
    tenant: Tenant = None,
    person: Person = None,
    digest: Digest = None,
    arguments: Annotated[str | None, typer.Option(help="All of the new arguments, as JSON.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=JSON", help="Change one. May be repeated.")
    ] = None,
    confirmed: Confirmed = False,
) -> None:
    """Change a call's arguments, and approve it so."""
    from sayso_orchestrator.cli import approving

    approving.give_verdict(
        "edit",
        approval_id,
        tenant,
        person,
        digest,
        whole=arguments,
        changes=changes or (),
        confirmed=confirmed,
    )
