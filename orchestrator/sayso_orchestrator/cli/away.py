"""`sayso away`: shows, sets or ends a person's cover."""

from typing import Annotated

import typer

from sayso.errors import BadInput
from sayso.messages import translator_for
from sayso_approvals import cover
from sayso_orchestrator.cli.options import PersonOption, TenantOption
from sayso_orchestrator.cli.session import choose_actor, open_runtime
from sayso_orchestrator.cli.terminal import show


def set_cover(
    tenant_id: TenantOption = None,
    person: PersonOption = None,
    delegate: Annotated[str | None, typer.Option(help="Who decides in this person's place.")] = None,
    starts: Annotated[
        str | None, typer.Option("--from", help="The first day, or a time. By default, now.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="The last day, such as 2030-12-31, or a time.")] = None,
    off: Annotated[bool, typer.Option("--off", help="End the cover.")] = False,
) -> None:
    with open_runtime() as runtime:
        actor = choose_actor(runtime, tenant_id, person)
        say = translator_for(runtime.config, actor.tenant_id)
        if delegate and until and not off:
            cover.go_away(runtime, actor, cover.as_typed(say, delegate, starts, until), "cli")
        elif delegate or starts or until:
            raise BadInput(say("away_options"))
        elif off:
            cover.come_back(runtime, actor, "cli")
        lines = [cover.in_words(say, absence) for absence in cover.involving(runtime, actor)]
        show("\n".join(lines) or say("away_none"))
