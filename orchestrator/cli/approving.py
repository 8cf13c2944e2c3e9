"""`sayso approvals`."""

import json
from typing import Literal

import typer

from approvals.deciding import Decision, decide
from approvals.reading import ApprovalView, read_one, read_page
from approvals.store import ApprovalStatus
from orchestrator.cli.session import choose_actor, open_runtime
from orchestrator.cli.terminal import is_interactive, remark, show
from sayso.errors import BadInput
from sayso.jsondata import clean_text
from sayso.ledger.paging import Window
from sayso.slack.blocks import visible


def show_pending(tenant: str | None, person: str | None, as_json: bool) -> None:
    with open_runtime() as runtime:
        page = read_page(runtime, choose_actor(runtime, tenant, person), Window(500), ApprovalStatus.PENDING)
    if as_json:
        show(json.dumps([approval.model_dump(mode="json") for approval in page.items], indent=2))
    else:
        show("\n\n".join(map(describe, page.items)) or "Nothing is waiting.")
    if page.next:
        remark("These are the newest 500. The API lists them all.")


def give_verdict(
    verdict: Literal["approve", "reject"],
    approval_id: str,
    tenant: str | None,
    person: str | None,
    digest: str | None,
    reason: str | None,
) -> None:
    with open_runtime() as runtime:
        actor = choose_actor(runtime, tenant, person)
        if digest is None:
            approval = read_one(runtime, actor, clean_text(approval_id))
            show(describe(approval))
            if not is_interactive():
                raise BadInput("There is no terminal to confirm on. Read the call above, then give --digest.")
            typer.confirm(f"{verdict.capitalize()}?", abort=True)
            digest = approval.digest
        decision = Decision(verdict=verdict, digest=clean_text(digest), reason=reason and clean_text(reason))
        decided = decide(runtime, actor, clean_text(approval_id), decision)
    show(f"{decided.id} is {decided.status}.")


def describe(approval: ApprovalView) -> str:
    arguments = (approval.arguments or {}).items()
    lines = [
        f"{approval.id}: {approval.tool}",
        *(f"    {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in arguments),
        f"  Asked by {approval.requester}: {approval.question}",
        f"  Why you are asked: {approval.reason}",
        *(f"  Flagged by {flag.hook}: {flag.reason}" for flag in approval.flags),
        f"  Expires {approval.expires_at:%Y-%m-%d %H:%M} UTC",
        f"  Digest {approval.digest}",
    ]
    # A line break in a name or a question could pass for another line of the request.
    return "\n".join(visible(line).replace("\n", "\\n") for line in lines)
