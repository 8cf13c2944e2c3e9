"""`sayso approvals decide`: shows several requests whole, and decides them at once."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

import typer

from sayso.errors import BadInput
from sayso.jsondata import clean_text
from sayso.messages import Translator, translator_for
from sayso_approvals import batch_wording, wording
from sayso_approvals.decisions import MOST_AT_ONCE, Choice, decide_many, in_words, waiting_for
from sayso_approvals.models import LONGEST_REASON
from sayso_approvals.views import ApprovalView
from sayso_orchestrator.cli.options import PersonOption, TenantOption
from sayso_orchestrator.cli.session import choose_actor, open_runtime
from sayso_orchestrator.cli.terminal import is_interactive, show

_YES, _NO = ("y", "yes", "s", "sim"), ("n", "no", "não", "nao")

ToApprove = Annotated[
    list[str] | None,
    typer.Option(metavar="ID:DIGEST", help="Approve this request, as you read it. May be repeated."),
]
ToReject = Annotated[
    list[str] | None,
    typer.Option(metavar="ID:DIGEST", help="Reject this request, as you read it. May be repeated."),
]


def decide(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Show only these requests.")
    ] = None,
    tenant_id: TenantOption = None,
    person: PersonOption = None,
    run: Annotated[str | None, typer.Option(help="Show only this run's requests.")] = None,
    approve: ToApprove = None,
    reject: ToReject = None,
    reason: Annotated[str | None, typer.Option(help="Why you reject. The agent or workflow is told.")] = None,
    confirmed: Annotated[
        bool, typer.Option("--confirmed", help="Confirm that you read the calls again, if Sayso asks you to.")
    ] = False,
) -> None:
    """Approve or reject several waiting requests together.

    The command shows the requests that wait for you. It exits with 1 if any decision is refused.
    See docs/reference/approvals.md#batches.
    """
    if len(reason or "") > LONGEST_REASON:
        raise BadInput(f"A reason may have {LONGEST_REASON} characters.")
    choices = [*_named(approve or (), "approve"), *_named(reject or (), "reject")]
    if choices and (ids or run):
        raise BadInput("--approve and --reject name their own requests. Leave out --run and the other ids.")
    if len(choices) + len(ids or ()) > MOST_AT_ONCE:
        raise BadInput(f"At most {MOST_AT_ONCE} requests can be decided at once.")
    with open_runtime() as runtime:
        actor = choose_actor(runtime, tenant_id, person)
        say = translator_for(runtime.config, actor.tenant_id)
        if not choices:
            wanted = [clean_text(each) for each in ids] if ids else None
            if not (views := waiting_for(runtime, actor, wanted, run and clean_text(run))):
                show(say("batch_nothing"))
                return
            show(describe_together(say, views))
            if not is_interactive():
                raise BadInput(
                    "There is no terminal to ask on. Read the calls, then give --approve ID:DIGEST."
                )
            try:
                choices = ask_for_choices(say, views)
            except EOFError:
                raise typer.Abort from None
        choices = [choice.model_copy(update={"reason": reason}) for choice in choices]
        outcomes = decide_many(runtime, actor, choices, "cli", confirmed=confirmed)
    for outcome in outcomes:
        show(f"{outcome.choice.id}: {outcome.approval.status if outcome.approval else outcome.refusal}")
    show(in_words(say, outcomes))
    if any(outcome.refusal for outcome in outcomes):
        raise typer.Exit(1)


def describe_together(say: Translator, views: Sequence[ApprovalView]) -> str:
    """Describe each call whole, under a number, and then their sum."""
    texts = []
    for number, view in enumerate(views, 1):
        about = [wording.asked_by(say, view), *wording.standing(say, view), f"{view.id}:{view.digest}"]
        texts.append("\n".join(batch_wording.in_full(say, number, view, about)))
    return "\n\n".join([*texts, *batch_wording.sums(say, views)])


def ask_for_choices(say: Translator, views: Sequence[ApprovalView]) -> list[Choice]:
    """Ask which of the numbered calls to reject, until the answer is clear. The others are approved."""
    numbers = {str(number) for number in range(1, len(views) + 1)}
    while True:
        typed = input(f"{say('batch_prompt')} ").strip().lower()
        rejected = set() if typed in _YES else numbers if typed in _NO else set(re.split(r"[\s,;]+", typed))
        if rejected <= numbers:
            return [
                Choice(
                    id=view.id, digest=view.digest, verdict="reject" if str(number) in rejected else "approve"
                )
                for number, view in enumerate(views, 1)
            ]


def _named(versions: Sequence[str], verdict: Literal["approve", "reject"]) -> list[Choice]:
    parts = [clean_text(version).strip().partition(":") for version in versions]
    if not all(approval and digest for approval, _, digest in parts):
        raise BadInput(f"--{verdict} takes ID:DIGEST, as `sayso approvals decide` shows it under each call.")
    return [Choice(id=approval, digest=digest, verdict=verdict) for approval, _, digest in parts]
