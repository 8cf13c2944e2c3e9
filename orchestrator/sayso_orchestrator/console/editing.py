"""Reads the inputs of an approval's edit form, and gives `edit_form.html` what it draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from sayso.errors import BadInput, Conflict
from sayso.jsondata import JsonObject
from sayso.messages import translator_for
from sayso_approvals.changes import Change
from sayso_approvals.edit_fields import Field, at_most
from sayso_approvals.edit_form import EditForm
from sayso_approvals.views import ApprovalView, read_one
from sayso_orchestrator.console.guard import Visit

_PREFIX = "argument:"
_MOST_INPUTS = 500  # the server refuses a form with over 1,000, and Approve is in the same form


@dataclass(frozen=True)
class Input:
    field: Field
    name: str
    typed: str
    options: dict[str, str]
    fault: str | None


@dataclass(frozen=True)
class EditPanel:
    groups: Sequence[tuple[str, list[Input]]] = ()
    changes: Sequence[Change] = ()
    unread: Sequence[Input] = ()
    """The inputs whose text cannot be read, so that `changes` cannot be given."""
    left_out: int = 0
    is_touched: bool = False
    refusal: str | None = None
    """Why nothing can be edited."""


def edited_arguments(visit: Visit, approval_id: str) -> JsonObject | None:
    """Read the arguments from the form's inputs. Return None if no input was changed."""
    if not (typed := _typed(visit)):
        return None
    view = read_one(visit.runtime, visit.actor, approval_id)
    if visit.field("digest") != view.digest:
        raise Conflict(translator_for(visit.runtime.config, visit.actor.tenant_id)("refused_stale_digest"))
    form = EditForm.of(visit.runtime, visit.actor.tenant_id, view)
    draft = form.read(typed)
    if draft.faults:
        raise BadInput(" ".join(draft.fault_lines))
    return draft.arguments if draft.is_change else None


def edit_panel(visit: Visit, view: ApprovalView, refusal: Exception | None = None) -> EditPanel:
    """Build the form, with all that was typed and each fault at its input."""
    try:
        form = EditForm.of(visit.runtime, visit.actor.tenant_id, view)
    except (BadInput, Conflict) as why:
        return EditPanel(refusal=str(why))
    # What was typed over an older version would quietly undo someone else's edit.
    sent = _typed(visit) if visit.field("digest") == view.digest else {}
    typed = {field.id: sent.get(field.id, field.initial) for field in form.fields}
    draft = form.read(typed)
    faults = draft.faults or form.faults_in(draft, refusal)
    inputs = [
        Input(field, _PREFIX + field.id, typed[field.id], field.option_labels(form.say), faults.get(field.id))
        for field in at_most(_MOST_INPUTS, form.fields)
    ]
    return EditPanel(
        groups=[(group, list(members)) for group, members in groupby(inputs, lambda each: each.field.group)],
        changes=[] if draft.faults else form.changes_to(draft.arguments),
        unread=[each for each in inputs if each.field.id in draft.faults],
        left_out=len(form.fields) - len(inputs),
        is_touched=bool(draft.touched),
    )


def _typed(visit: Visit) -> dict[str, str]:
    return {name.removeprefix(_PREFIX): text for name, text in visit.form.items() if name.startswith(_PREFIX)}
