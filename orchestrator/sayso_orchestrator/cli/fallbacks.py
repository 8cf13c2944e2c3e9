"""`sayso fallback`."""

from sayso.db.actions import COMMAND_LINE
from sayso.errors import BadInput
from sayso_orchestrator.api.fallbacks import fallbacks_now, set_switched
from sayso_orchestrator.cli.session import choose_tenant, open_runtime
from sayso_orchestrator.cli.terminal import show


def switch(tenant_id: str | None, agent: str | None, *, switched: bool) -> None:
    if agent is None and not switched:
        raise BadInput("Name the agent to bring back.")
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        if agent is not None:
            set_switched(runtime, tenant_id, agent, switched=switched, by=COMMAND_LINE)
        listed = fallbacks_now(runtime, tenant_id)
    for each in listed:
        if each.switched_at:
            cause = each.switched_by or "its own violations"
            since = f"since {each.switched_at:%Y-%m-%d %H:%M} UTC, by {cause}"
            show(f"{each.agent}: switched to {each.workflow or 'nothing'} {since}")
        else:
            show(f"{each.agent}: in use, with {each.workflow} as its fallback")
    if not listed:
        show(f"No agent in {tenant_id} has a fallback.")
