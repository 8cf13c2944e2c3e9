"""`sayso grants`: lists the grants in force, and revokes one."""

import json
from typing import Annotated

import typer

from sayso.db.paging import Window
from sayso.jsondata import clean_text
from sayso.messages import translator_for
from sayso_approvals import grants, wording
from sayso_orchestrator.cli.options import AsJson, PersonOption, TenantOption
from sayso_orchestrator.cli.session import choose_actor, open_runtime
from sayso_orchestrator.cli.terminal import notify, show

app = typer.Typer()


@app.command("list")
def show_in_force(
    tenant_id: TenantOption = None, person: PersonOption = None, as_json: AsJson = False
) -> None:
    """List the grants in force that a person may see.

    See docs/how-to/grants.md.
    """
    with open_runtime() as runtime:
        reader = choose_actor(runtime, tenant_id, person)
        page = grants.read_in_force(runtime, reader, Window(500))
        say = translator_for(runtime.config, reader.tenant_id)
    if as_json:
        show(json.dumps([grant.model_dump(mode="json") for grant in page.items], indent=2))
    else:
        texts = [f"{grant.id}: " + "\n  ".join(wording.grant_in_force(say, grant)) for grant in page.items]
        show("\n\n".join(texts) or say("grants_none"))
    if page.next:
        notify(say("grants_more"))


@app.command()
def revoke(
    grant_id: Annotated[str, typer.Argument(metavar="ID", help="The grant's id, from `sayso grants list`.")],
    tenant_id: TenantOption = None,
    person: PersonOption = None,
) -> None:
    """End a grant.

    A call that the grant allowed, and that has not been sent yet, is denied.
    """
    with open_runtime() as runtime:
        actor = choose_actor(runtime, tenant_id, person)
        grants.revoke(runtime, actor, clean_text(grant_id))
        show(translator_for(runtime.config, actor.tenant_id)("grant_revoked", person=actor.person))
