"""Checks permissions, the approval and current policy again, just before a tool runs."""

from sayso import grants
from sayso.db import tokens, totals
from sayso.policy import gate
from sayso.policy.arguments import with_defaults
from sayso.policy.rules import tallies_for
from sayso.policy.stages import satisfies
from sayso.policy.totals import Totals
from sayso_workers.job import CallJob

GRANT_ENDED = "The grant that allowed this call has ended, so it was not sent. It now needs an approval."


def objection(job: CallJob) -> str | None:
    """Why the call may not run after all, by its stored verdict and today's policy.

    Raises `SourceUnavailable` or `Withheld` when the tool's contract cannot be confirmed.
    """
    call, arguments = job.call, job.arguments
    if (asker := job.run_job.asker) is None:
        return "The asker is no longer configured."
    if _token_is_revoked(job):
        return "The token that proposed this call has been revoked."
    approved = call.verdict == "ask"
    if not call.has_leave:
        return "The call was neither allowed nor approved."
    contracts = {call.tool: job.contract_of(call.tool)}
    context = gate.PolicyContext(job.config, job.runtime.keys, job.run, asker, contracts)
    if refusal := gate.check_permission(context, call.tool):
        return refusal.message
    if call.digest != gate.digest_of(context, call.tool, arguments):
        return "The tool or its arguments changed after the call was judged."
    if approved and job.settings.precheck and job.shown_state is None:
        return "Policy changed, and approvers must now see the present state before they decide."
    judged = with_defaults(arguments, contracts[call.tool], job.settings)
    before = _totals_before(job)
    today = gate.consult_rules(context, call.tool, judged, before)
    if today.decision == "deny":
        return "Policy changed, and no longer allows this call."
    if call.grant_id:
        with job.runtime.ledger.read(job.run.tenant) as tx:
            is_covered = grants.covers(tx, context, grants.get(tx, call.grant_id), judged, before, tx.now())
        return None if is_covered else GRANT_ENDED
    if today.decision == "ask" and not (approved and satisfies(call.approvers, today.approvers)):
        return "Policy changed, and this call needs an approval that it does not have."
    return None


def _token_is_revoked(job: CallJob) -> bool:
    """Return True if the token that proposed this call has been revoked.

    An allowed read is not checked, since only that token could collect its result.
    """
    if job.call.token_id is None or not (job.call.is_write or job.call.verdict == "ask"):
        return False
    with job.runtime.ledger.read(job.run.tenant) as tx:
        return tokens.is_revoked(tx, job.call.token_id)


def _totals_before(job: CallJob) -> Totals:
    if not (tallies := tallies_for(job.config, job.run.tenant, job.call.tool)):
        return {}
    with job.runtime.ledger.read(job.run.tenant) as tx:
        return totals.as_judged(tx, job.call, job.run.person, tallies)
