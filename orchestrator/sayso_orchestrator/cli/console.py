"""`sayso console`."""

from sayso_orchestrator.cli.session import choose_actor, open_runtime
from sayso_orchestrator.cli.terminal import remark, show
from sayso_orchestrator.console.sessions import LINK_MINUTES, new_link


def print_link(tenant_id: str | None, person: str | None) -> None:
    with open_runtime() as runtime:
        actor = choose_actor(runtime, tenant_id, person)
        show(new_link(runtime, actor))
    remark(f"It signs in {actor.person} once, within {LINK_MINUTES} minutes, while `sayso serve` runs.")
    if runtime.settings.public_url is None:
        remark("If that serves another address, set SAYSO_PUBLIC_URL.")
