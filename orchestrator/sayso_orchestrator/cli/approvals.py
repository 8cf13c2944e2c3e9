"""`sayso approvals`: lists approvals, and approves, rejects or edits one."""

import json
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from sayso.db.paging import Window
from sayso.errors import BadInput
from sayso.jsondata import JsonObject, clean_text
from sayso.messages import translator_for
from sayso.models import Actor
from sayso.runtime import Runtime
from sayso_approvals import incidents, wording
from sayso_approvals.edit_form import EditForm
from sayso_approvals.grants import read_terms
from sayso_approvals.models import LONGEST_REASON, ApprovalStatus, Verdict
from sayso_approvals.service import Decision, decide
from sayso_approvals.views import ApprovalView, read_one, read_page
from sayso_orchestrator.cli import decisions
from sayso_orchestrator.cli.editing import new_arguments
from sayso_orchestrator.cli.options import AsJson, PersonOption, TenantOption
from sayso_orchestrator.cli.session import choose_actor, open_runtime
from sayso_orchestrator.cli.terminal import is_interactive, notify, show

app = typer.Typer()
app.command()(decisions.decide)

Id = Annotated[str, typer.Argument(metavar="ID", help="The approval request's id.")]
Confirmed = Annotated[
    bool,
    typer.Option(
        "--confirmed", help="Confirm that you read the call again, if Sayso asks you to as a tired approver."
    ),
]
Digest = Annotated[
    str | None, typer.Option(help="The digest of the call as you read it. Needed when there is no terminal.")
]


@app.command("list")
def show_pending(
    tenant_id: TenantOption = None, person: PersonOption = None, as_json: AsJson = False
) -> None:
    """List the pending approval requests that a person may read."""
    with open_runtime() as runtime:
        reader = choose_actor(runtime, tenant_id, person)
        page = read_page(runtime, reader, Window(500), ApprovalStatus.PENDING)
        if as_json:
            show(json.dumps([approval.model_dump(mode="json") for approval in page.items], indent=2))
        else:
            cards = [describe(runtime, reader, approval) for approval in page.items]
            show("\n\n".join(cards) or "Nothing is waiting.")
    if page.next:
        notify("These are the newest 500. The API lists them all.")


@app.command("show")
def show_one(
    approval_id: Id, tenant_id: TenantOption = None, person: PersonOption = None, as_json: AsJson = False
) -> None:
    """Show one approval request in full, open or closed."""
    with open_runtime() as runtime:
        reader = choose_actor(runtime, tenant_id, person)
        approval = read_one(runtime, reader, clean_text(approval_id))
        as_data = approval.model_dump(mode="json")
        show(json.dumps(as_data, indent=2) if as_json else describe(runtime, reader, approval))


@app.command()
def approve(
    approval_id: Id,
    tenant_id: TenantOption = None,
    person: PersonOption = None,
    digest: Digest = None,
    confirmed: Confirmed = False,
    grant_for: Annotated[
        str | None,
        typer.Option(help="Also give a grant, which allows similar calls for this long, such as 1h."),
    ] = None,
    grant_times: Annotated[
        str | None, typer.Option(metavar="N", help="The most calls that the grant allows.")
    ] = None,
) -> None:
    """Approve a call.

    Without --digest, the command shows the call and asks you to confirm. See docs/reference/approvals.md.
    """
    grant = None if grant_for is None and grant_times is None else (grant_for or "", grant_times or "")
    _give_verdict("approve", approval_id, tenant_id, person, digest, confirmed=confirmed, grant=grant)


@app.command()
def reject(
    approval_id: Id,
    tenant_id: TenantOption = None,
    person: PersonOption = None,
    digest: Digest = None,
    reason: Annotated[
        str | None, typer.Option(help="Why you reject the call. The agent or workflow is told.")
    ] = None,
) -> None:
    """Reject a call.

    Without --digest, the command shows the call and asks you to confirm.
    """
    if len(reason or "") > LONGEST_REASON:
        raise BadInput(f"A reason may have {LONGEST_REASON} characters.")
    _give_verdict("reject", approval_id, tenant_id, person, digest, reason=reason)


@app.command()
def edit(
    approval_id: Id,
    tenant_id: TenantOption = None,
    person: PersonOption = None,
    digest: Digest = None,
    arguments: Annotated[str | None, typer.Option(help="All of the new arguments, as JSON.")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="PATH=VALUE", help="Change one value. May be repeated."),
    ] = None,
    confirmed: Confirmed = False,
) -> None:
    """Change a call's arguments, and approve the changed call.

    Without --set or --arguments, the command asks for each value.
    See docs/reference/approvals.md#edit-and-approve.
    """
    change = partial(new_arguments, whole=arguments, changes=changes or ())
    _give_verdict("edit", approval_id, tenant_id, person, digest, change=change, confirmed=confirmed)


@app.command()
def incident(
    approval_id: Id,
    tenant_id: TenantOption = None,
    person: PersonOption = None,
    note: Annotated[str | None, typer.Option(help="What went wrong.")] = None,
) -> None:
    """Report that an approved call turned out badly.

    See docs/reference/fatigue.md#incidents.
    """
    if len(note or "") > LONGEST_REASON:
        raise BadInput(f"A note may have {LONGEST_REASON} characters.")
    with open_runtime() as runtime:
        reporter = choose_actor(runtime, tenant_id, person)
        incidents.report(runtime, reporter, clean_text(approval_id), note)
        show(translator_for(runtime.config, reporter.tenant_id)("incident_reported"))


def _give_verdict(
    verdict: Verdict,
    approval_id: str,
    tenant_id: str | None,
    person: str | None,
    digest: str | None,
    *,
    reason: str | None = None,
    change: Callable[[EditForm], JsonObject] | None = None,
    confirmed: bool = False,
    grant: tuple[str, str] | None = None,
) -> None:
    with open_runtime() as runtime:
        actor, approval_id = choose_actor(runtime, tenant_id, person), clean_text(approval_id)
        approval = read_one(runtime, actor, approval_id)
        say = translator_for(runtime.config, actor.tenant_id)
        terms = read_terms(say, *grant) if grant else None
        if digest is None:
            show(describe(runtime, actor, approval))
            if terms and approval.grant_limits:
                show("  " + " ".join(wording.grant_offer(say, approval, approval.grant_limits)))
        arguments = None
        if change:
            form = EditForm.of(runtime, actor.tenant_id, approval)
            arguments = change(form)
            lines = [each.line for each in form.changes_to(arguments)] or [say("edit_unchanged")]
            show("\n  ".join([f"{say('edit_changes')}:", *lines]))
        if digest is None:
            if not is_interactive():
                raise BadInput("There is no terminal to confirm on. Read the call above, then give --digest.")
            typer.confirm(f"{verdict.capitalize()}?", abort=True)
            digest = approval.digest
        decision = Decision(
            verdict=verdict,
            digest=clean_text(digest),
            reason=reason and clean_text(reason),
            arguments=arguments,
            confirmed=confirmed,
            grant=terms,
        )
        decided = decide(runtime, actor, approval_id, decision, "cli")
        show(f"{decided.id} is {decided.status}.")
        if decided.status.is_open or decided.is_drill or terms:
            show("\n".join(wording.standing(say, read_one(runtime, actor, approval_id))))


def describe(runtime: Runtime, reader: Actor, approval: ApprovalView) -> str:
    """Describe an approval with everything that its Slack card shows, with nothing shortened."""
    say = translator_for(runtime.config, reader.tenant_id)
    evidence = [*wording.grounds(say, approval), *wording.state_changes(say, approval)]
    lines = wording.headline(say, approval)
    for part in [wording.arguments(say, approval), *evidence]:
        lines += [f"{part.title}:", *(f"  {line}" for line in part.lines)]
    lines += [wording.asked_by(say, approval), wording.why(say, approval), *wording.standing(say, approval)]
    if wording.is_reworded(say, approval):
        lines.append(f"{say('card_exact')}: {wording.quoted(approval.arguments)}")
    if approval.status.is_open:
        lines += [say("card_expires", when=say.time(approval.expires_at)), f"Digest {approval.digest}"]
    return "\n  ".join([f"{approval.id}: {wording.action(say, approval)}", *lines])
