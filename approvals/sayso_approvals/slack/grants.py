"""The Slack parts of a grant: the modal in which it is offered, and the button that revokes it."""

from sayso.jsondata import JsonObject
from sayso.messages import Translator
from sayso.slack import blocks
from sayso_approvals import wording
from sayso_approvals.grants import MOST_TIMES, USUAL_TIMES, GrantLimits, Terms, read_terms
from sayso_approvals.views import ApprovalView

OFFER, REVOKE = "grant", "revoke_grant"
MODAL = "approval_grant"
LENGTH, TIMES = "grant_for", "grant_times"


def revoke_button(say: Translator, tenant_id: str, grant_id: str) -> JsonObject:
    return blocks.button(say("grant_revoke"), REVOKE, f"{tenant_id} {grant_id}", "danger")


def offering(
    say: Translator, view: ApprovalView, limits: GrantLimits, whole: JsonObject
) -> JsonObject | None:
    """Add a grant's terms to the modal that shows the whole call. Return None if they do not fit."""
    options = {length: blocks.option(length, length) for length in limits.lengths}
    lengths = {"options": list(options.values()), "initial_option": options[limits.usual_length]}
    times = {"min_value": "1", "max_value": str(MOST_TIMES), "initial_value": str(USUAL_TIMES)}
    content = [
        *whole["blocks"],
        blocks.plain_section(" ".join(wording.grant_offer(say, view, limits))),
        _input(say("grant_length"), LENGTH, {"type": "static_select", **lengths}),
        _input(say("grant_times"), TIMES, {"type": "number_input", "is_decimal_allowed": False, **times}),
    ]
    if len(content) > blocks.MAX_VIEW_BLOCKS:
        return None
    title = blocks.plain_text(say("grant_modal"), blocks.MAX_MODAL_TITLE)
    return whole | {"callback_id": MODAL, "title": title, "blocks": content}


def submitted_terms(say: Translator, state: JsonObject) -> Terms:
    length, times = (state.get(name, {}).get(name, {}) for name in (LENGTH, TIMES))
    return read_terms(say, (length.get("selected_option") or {}).get("value", ""), times.get("value") or "")


def _input(label: str, name: str, element: JsonObject) -> JsonObject:
    return blocks.labelled_input(name, label, element | {"action_id": name})
