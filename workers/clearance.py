"""The tool worker's own check, made just before it acts. It takes no step worker's word."""

from sayso.jsondata import JsonObject
from sayso.ledger.calls import Call
from sayso.policy import gate
from sayso.policy.gate import Snapshot


def objection(snapshot: Snapshot, call: Call, arguments: JsonObject) -> str | None:
    """Why the call may not run after all, by its stored verdict and today's policy."""
    if refusal := gate.check_permission(snapshot, call.tool):
        return refusal.message
    if call.digest != gate.digest_of(snapshot, call.tool, arguments):
        return "The tool or its arguments changed after the call was judged."
    approved = call.verdict == "ask" and call.approved_digest == call.digest
    if call.verdict != "allow" and not approved:
        return "The call was neither allowed nor approved."
    today = gate.consult_rules(snapshot, call.tool, arguments)
    if today.decision == "deny":
        return "Policy changed, and no longer allows this call."
    if today.decision == "ask" and not (approved and today.approvers == call.approvers):
        return "Policy changed, and this call needs an approval that it does not have."
    return None
