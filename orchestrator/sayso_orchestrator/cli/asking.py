"""`sayso ask`."""

from collections.abc import Callable

from sayso.models.run import Actor
from sayso.models.states import Link, StopReason
from sayso.runtime import Runtime
from sayso_orchestrator.cli.progress import follow, show_answer
from sayso_orchestrator.cli.session import choose_actor, choose_tenant, open_runtime
from sayso_orchestrator.cli.terminal import remark, show
from sayso_orchestrator.runs.finish import cancel
from sayso_orchestrator.runs.start import Question, private_thread, start_run
from sayso_orchestrator.runs.views import ReportedRun, view_of
from sayso_orchestrator.worker_app import work_gets_done


def ask(text: str, tenant_id: str | None, person: str | None, thread: str | None, as_json: bool) -> int:
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        asker = choose_actor(
            runtime, tenant_id, person or next(iter(runtime.config.tenants[tenant_id].people), None)
        )

        def say_how_to_decide(approval_id: str) -> None:
            command = f"sayso approvals approve {approval_id} --tenant {tenant_id} --person NAME"
            remark(f"    decide in Slack, over the API, or with: {command}", dim=True)

        with work_gets_done(runtime):
            run = ask_and_follow(runtime, asker, text, thread, say_how_to_decide)
            if as_json:
                show(run.model_dump_json(indent=2, ensure_ascii=True))
            else:
                show_answer(run)
    return 0 if run.stop_reason is StopReason.ACCEPTED else 1


def ask_and_follow(
    runtime: Runtime, asker: Actor, text: str, thread: str | None, on_approval: Callable[[str], None]
) -> ReportedRun:
    run, _ = start_run(runtime, asker, Question(text, thread=private_thread(asker, thread)))
    run_id = run.id
    try:
        view = follow(runtime, asker, run_id, on_approval)
        if (
            view.successor_id
            and (next_one := view_of(runtime, asker, view.successor_id)).link is Link.FALLBACK
        ):
            run_id = next_one.id
            view = follow(runtime, asker, run_id, on_approval)
        return view
    except (KeyboardInterrupt, EOFError):
        remark("")  # leave the row that shows ^C
        # Left alone, the run would go on unwatched as soon as any worker started.
        cancel(runtime, asker, run_id)
        return view_of(runtime, asker, run_id)
