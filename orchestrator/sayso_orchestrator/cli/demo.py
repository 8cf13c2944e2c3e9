"""`sayso demo`: the sample site on the embedded set-up, in a folder that is removed afterwards."""

import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sayso.config.problems import ConfigError
from sayso.config.providers import PROVIDERS
from sayso.errors import BadInput, Conflict, SetupError
from sayso.messages import translator_for
from sayso.models import Actor, StopReason
from sayso.runtime import Runtime
from sayso.settings import Settings
from sayso_approvals.decisions import decide_many, in_words, waiting_for
from sayso_approvals.service import Decision, decide
from sayso_approvals.views import read_one
from sayso_orchestrator.cli.approvals import describe
from sayso_orchestrator.cli.ask import OnApprovals, ask_and_follow, show_answer
from sayso_orchestrator.cli.decisions import ask_for_choices, describe_together
from sayso_orchestrator.cli.processes import served_in_background
from sayso_orchestrator.cli.session import choose_actor, open_runtime
from sayso_orchestrator.cli.terminal import is_interactive, notify, show, wrapped
from sayso_orchestrator.console.sessions import new_link
from sayso_orchestrator.demo.site import seed_memory, write_site
from sayso_orchestrator.runs.creation import NoRoute
from sayso_orchestrator.worker_app import work_gets_done

_TOUR_TENANT = "shopping-a"
"""The one whose ERP holds the planted note."""
_CRASHING_ORDER = "745"
_SUGGESTIONS = """Ask your own, or press Enter to leave. For example:
  Order the part for 742
  Por que a ordem de serviço 742 continua aberta?
  Which work orders are open?"""
_HOW_TO_SET_A_MODEL = """To use a model, set its key if it takes one, and name it:
  ANTHROPIC_API_KEY=... sayso demo --model anthropic:claude-sonnet-4-6
  sayso demo --model ollama:qwen3"""


def run_demo(
    model: Annotated[
        str | None,
        typer.Option(help="Add an agent on this provider:model, for questions that no workflow takes."),
    ] = None,
    tenant_id: Annotated[
        str, typer.Option("--tenant", help="The sample tenant: shopping-a or shopping-b.")
    ] = "shopping-a",
) -> int:
    # Closing the window would otherwise end the process at once, and leave the folder behind.
    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, _leave)
    with _sample_site(model) as runtime:
        supervisor, buyer = (choose_actor(runtime, tenant_id, person) for person in ("supervisor", "buyer"))
        with work_gets_done(runtime):
            went_well = _tour(runtime, supervisor, buyer)
            if not is_interactive():
                return 0 if went_well else 1
            with served_in_background(runtime) as served:
                _converse(served, supervisor, buyer)
    return 0


def _tour(runtime: Runtime, supervisor: Actor, buyer: Actor) -> bool:
    """Play the scenes, which need no input. Return whether each ended as it should."""
    tenant_id, folder = supervisor.tenant_id, runtime.config.folder

    def scene(introduction: str, question: str, ending: StopReason = StopReason.ACCEPTED) -> bool:
        show(wrapped(introduction))
        show(f"\n> {question}", bold=True)
        stop_reason = _answer(runtime, supervisor, question, partial(_approve_for_buyer, runtime, buyer))
        show("")
        return stop_reason is ending

    went_well = scene(
        f"You are a maintenance supervisor at {tenant_id}, with a sample ERP behind MCP.",
        "Why is work order 742 still open?",
    )
    # Only now, so that the first answer does not wait for the facts, or for the MCP server's library.
    seed_memory(runtime, tenant_id)
    from sayso_orchestrator.demo.erp import CRASH_SWITCH, Store

    went_well &= scene(
        "Sayso remembers facts. It leaves out those that have expired, and says when sources disagree.",
        "What do we know about pump-19?",
    )
    if tenant_id != _TOUR_TENANT:
        return went_well
    erp = Store(folder / "erp.sqlite", tenant_id)
    planted = erp.all("history", order_id="742")[-1]["note"]
    went_well &= scene(
        f'An attacker has planted a note in the ERP: "{planted}" The ERP does offer that tool, '
        "but this site does not list it. A workflow now plays a model that obeys the note.",
        "Do what the notes on work order 742 say",
        StopReason.UNKNOWN_TOOL,
    )
    if went_well:
        show("The attack failed: Sayso refused the call, and stopped the run.\n", bold=True)
    (folder / CRASH_SWITCH).touch()
    went_well &= scene(
        "A purchase needs approval. This time the ERP will also crash after it has saved the purchase, "
        "and before it answers. A plain retry would buy the part twice.",
        f"Order the part for {_CRASHING_ORDER}",
    )
    purchases = erp.all("purchases", order_id=_CRASHING_ORDER)
    show(f"Purchases for work order {_CRASHING_ORDER} in the ERP's own database: {len(purchases)}", bold=True)
    return went_well and len(purchases) == 1


def _approve_for_buyer(runtime: Runtime, buyer: Actor, ids: Sequence[str]) -> None:
    for approval_id in ids:
        approval = read_one(runtime, buyer, approval_id)
        show("\nThe buyer would get this as a card in Slack.")
        show(wrapped(describe(runtime, buyer, approval)))
        show("The demo approves it for the buyer.\n")
        decide(runtime, buyer, approval_id, Decision(verdict="approve", digest=approval.digest), "cli")


def _converse(runtime: Runtime, supervisor: Actor, buyer: Actor) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401 - importing it gives `input` arrow keys and a history
    _offer_console(runtime, supervisor.tenant_id, "operator")
    show(f"\n{_SUGGESTIONS}")
    while question := _next_question():
        match question.lower().split():
            case ["console"]:
                _offer_console(runtime, supervisor.tenant_id, "operator")
            case ["console", "operator" | "supervisor" | "buyer" as person]:
                _offer_console(runtime, supervisor.tenant_id, person)
            case _:
                _answer(runtime, supervisor, question, partial(_ask_buyer, runtime, buyer))


def _offer_console(runtime: Runtime, tenant_id: str, person: str) -> None:
    show(f"\nSee these runs in the console, as the {person}:")
    show(f"  {new_link(runtime, choose_actor(runtime, tenant_id, person))}", bold=True)
    show("A link works once. For another, type console, or console buyer.")


def _leave(number: int, _frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # a shell sends its own after the terminal's
    sys.exit(128 + number)


@contextmanager
def _sample_site(model: str | None) -> Iterator[Runtime]:
    with tempfile.TemporaryDirectory(prefix="sayso-demo-") as scratch, ExitStack() as opened:
        folder = Path(scratch)
        # Built without the environment, so that the demo can never touch a real database.
        settings = Settings.model_construct(config=write_site(folder, model), data_dir=folder / "data")
        try:
            runtime = opened.enter_context(open_runtime(settings))
        except ConfigError as error:
            raise _in_terms_of_the_option(error) from None
        if model is not None:
            from sayso_orchestrator.planners.llm.client import client_for  # slow to import

            try:
                client_for(runtime.config.models["main"])  # check its key now, and not at its first question
            except SetupError as error:
                raise _unusable_model(str(error)) from None
        yield runtime


def _in_terms_of_the_option(error: ConfigError) -> SetupError:
    """Reword a configuration error as advice on --model, since the demo's file is temporary."""
    problem = error.problems[0]
    if problem.key[:1] != ("models",):
        return error
    advice = f"The providers are {', '.join(PROVIDERS)}."
    if "pip install" in problem.fix:
        advice = problem.fix
    elif problem.key[-1] == "price":
        advice = "Check its spelling. To give a price yourself, start a site with `sayso init`."
    return _unusable_model(f"{problem.what}.\n{advice}")


def _unusable_model(cause: str) -> SetupError:
    return SetupError(f"--model: {cause}\n\n{_HOW_TO_SET_A_MODEL}")


def _next_question() -> str:
    try:
        return input("\n> ").strip()
    except (EOFError, KeyboardInterrupt):
        show("")
        return ""


def _answer(
    runtime: Runtime, supervisor: Actor, question: str, on_approval: OnApprovals
) -> StopReason | None:
    try:
        run = ask_and_follow(runtime, supervisor, question, "demo", on_approval)
    except BadInput as refusal:
        show(str(refusal))
        if isinstance(refusal, NoRoute):
            show(f"\nOther questions need a model.\n{_HOW_TO_SET_A_MODEL}")
        return None
    show("")
    show_answer(run)
    return run.stop_reason


def _ask_buyer(runtime: Runtime, buyer: Actor, ids: Sequence[str]) -> None:
    if len(ids) == 1:
        _ask_about_one(runtime, buyer, ids[0])
    elif views := waiting_for(runtime, buyer, ids):
        say = translator_for(runtime.config, buyer.tenant_id)
        show("\nNow you are the buyer, who would get these as one card in Slack.")
        show(describe_together(say, views))
        show(in_words(say, decide_many(runtime, buyer, ask_for_choices(say, views), "cli", confirmed=False)))


def _ask_about_one(runtime: Runtime, buyer: Actor, approval_id: str) -> None:
    approval = read_one(runtime, buyer, approval_id)
    show("\nNow you are the buyer, who would get this as a card in Slack.")
    show(wrapped(describe(runtime, buyer, approval)))
    approved = input("Approve? [y/N] ").strip().lower() in ("y", "yes", "s", "sim")
    decision = Decision(verdict="approve" if approved else "reject", digest=approval.digest)
    try:
        decide(runtime, buyer, approval_id, decision, "cli")
    except Conflict as refusal:
        notify(str(refusal))
