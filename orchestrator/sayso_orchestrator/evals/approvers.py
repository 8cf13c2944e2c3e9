"""Plays a trial's approvers. What a case does not answer, they reject."""

from dataclasses import replace

from sayso.db import contents, run_store
from sayso.jsondata import JsonObject
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.run import Actor
from sayso.runtime import Runtime
from sayso_approvals import store
from sayso_approvals.service import Decision, decide
from sayso_approvals.store import Approval, ApprovalStatus
from sayso_approvals.timers import expire_if_due
from sayso_orchestrator.evals.casefile import Reply
from sayso_orchestrator.evals.matching import Playlist
from sayso_orchestrator.evals.scratch import APPROVER
from sayso_orchestrator.evals.suite import Trial

_UNANSWERED = Reply(verdict="reject")


class Approvers:
    def __init__(self, runtime: Runtime, trial: Trial) -> None:
        self._runtime = runtime
        self._tenant = tenant = runtime.config.tenants[trial.tenant_id]
        self._people = [
            Actor(trial.tenant_id, name, frozenset(person.roles))
            for name, person in tenant.people.items()
            if name.startswith(APPROVER)
        ]
        self._replies = Playlist(trial.case.approvals)
        self._chosen: dict[str, Reply] = {}

    def answer(self, call: Call) -> None:
        """For a pending call. One that is edited may need its precheck again, and so come back."""
        with self._runtime.ledger.read(call.tenant) as tx:
            approval = store.for_call(tx, call.id)
            arguments: JsonObject = contents.get(tx, call.run_id, content_keys.arguments(call.id)) or {}
        if approval.status is not ApprovalStatus.PENDING:
            return
        if is_new := call.id not in self._chosen:
            self._chosen[call.id] = self._replies.next_for(call.tool, arguments) or _UNANSWERED
        reply = self._chosen[call.id]
        if reply.verdict == "expire":
            with self._runtime.ledger.write(call.tenant) as tx, run_store.locked(tx, call.run_id) as state:
                expire_if_due(tx, state, replace(store.get(tx, approval.id), expires_at=state.now))
        elif is_new and reply.edit is not None:
            fixed = self._tenant.tools[call.tool].fixed
            edited = {name: value for name, value in arguments.items() if name not in fixed} | reply.edit
            decision = Decision(verdict="edit", digest=approval.digest, arguments=edited, reason=reply.reason)
            decide(self._runtime, self._people[0], approval.id, decision, "api")
        else:
            self._vote(approval, Decision(verdict=reply.verdict, digest=approval.digest, reason=reply.reason))

    def _vote(self, approval: Approval, decision: Decision) -> None:
        # The first comes last, since their edit may have been their vote.
        for person in reversed(self._people):
            if (
                decide(self._runtime, person, approval.id, decision, "api").status
                is not ApprovalStatus.PENDING
            ):
                return
