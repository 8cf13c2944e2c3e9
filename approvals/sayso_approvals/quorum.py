"""Who may read and decide an approval, and whether its votes are enough, by today's roles and groups.

It needs the quorum of every group that `decides`. One vote counts in each of those that its author is in.
After escalation a backup's members may vote too, and then the larger quorum of the two holds.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sayso.config.model import ApproverGroup, Tenant
from sayso.db import Transaction
from sayso.models import Actor
from sayso.people import find_actor, unlisted_user
from sayso_approvals import store
from sayso_approvals.models import Approval, GroupRequest, Vote


@dataclass(frozen=True)
class Need:
    """One group's share in the decision."""

    approvers: str
    role: str
    backup_role: str | None
    votes: int
    quorum: int

    @property
    def is_met(self) -> bool:
        return self.votes >= self.quorum

    @property
    def roles(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.role, self.backup_role])))


@dataclass(frozen=True)
class VotingRight:
    """A person's right to vote."""

    approvers: str
    since: int


@dataclass(frozen=True)
class Quorum:
    """An approval with its groups and votes, judged by today's configuration."""

    tenant: Tenant
    approval: Approval
    requests: Sequence[GroupRequest]
    votes: Sequence[Vote]
    supporters: Sequence[Actor]
    """While it is open: those whose vote for it stands, with the roles that they have now."""

    @classmethod
    def of(cls, tx: Transaction, tenant: Tenant, approval: Approval) -> "Quorum":
        return cls.of_many(tx, tenant, [approval])[0]

    @classmethod
    def of_many(cls, tx: Transaction, tenant: Tenant, approvals: Sequence[Approval]) -> list["Quorum"]:
        ids = [approval.id for approval in approvals]
        requests, votes = store.requests_of(tx, ids), store.votes_of(tx, ids)
        quorums = []
        for approval in approvals:
            standing = [
                vote for vote in votes[approval.id] if approval.status.is_open and not vote.superseded_at
            ]
            supporters = [actor for vote in standing if (actor := find_actor(tx, tenant, vote.person))]
            quorums.append(cls(tenant, approval, requests[approval.id], votes[approval.id], supporters))
        return quorums

    @property
    def deciding(self) -> list[GroupRequest]:
        return [request for request in self.requests if request.decides]

    @property
    def needs(self) -> list[Need]:
        return [self.need_of(request, self.supporters) for request in self.deciding]

    @property
    def is_satisfied(self) -> bool:
        return bool(needs := self.needs) and all(need.is_met for need in needs)

    @property
    def awaited(self) -> list[GroupRequest]:
        return [request for request in self.deciding if not self.need_of(request, self.supporters).is_met]

    def may_read(self, actor: Actor) -> bool:
        groups = (self.tenant.approvers.get(request.approvers) for request in self.requests)
        is_member = any(group and group.role in actor.roles for group in groups)
        is_requester = actor.person == self.approval.requester and not self.approval.is_drill
        return is_member or actor.is_ops or is_requester

    def right_of(self, actor: Actor) -> VotingRight | None:
        rights = (self._right_in(request, actor) for request in self.deciding)
        return min(filter(None, rights), key=lambda right: right.since, default=None)

    def need_of(self, request: GroupRequest, supporters: Sequence[Actor]) -> Need:
        if (group := self.tenant.approvers.get(request.approvers)) is None:
            return Need(request.approvers, request.approvers, None, 0, 1)
        by_person = {actor.person: right for actor in supporters if (right := self._right_in(request, actor))}
        doubles = min(self._possible_doubles(request, by_person), key=len)
        rights = [right for person, right in by_person.items() if person not in doubles]
        own, backup = sum(right.approvers == request.approvers for right in rights), self._backup_of(request)
        helped = backup and own < min(group.quorum, len(rights))
        quorum = max(group.quorum, backup.quorum) if backup and helped else group.quorum
        return Need(request.approvers, group.role, backup.role if backup else None, len(rights), quorum)

    def _right_in(self, request: GroupRequest, actor: Actor) -> VotingRight | None:
        group, backup = self.tenant.approvers.get(request.approvers), self._backup_of(request)
        requester = self.approval.requester
        is_own = actor.person == requester or all(self._possible_doubles(request, [actor.person, requester]))
        if group is None or (is_own and not group.allow_requester):
            return None
        version_at = self.approval.asked_at or 0
        if group.role in actor.roles:
            return VotingRight(request.approvers, max(request.asked_at, version_at))
        is_barred = is_own and not (backup and backup.allow_requester)
        if backup and request.backup and backup.role in actor.roles and not is_barred:
            return VotingRight(request.backup, max(request.escalate_at or 0, version_at))
        return None

    def _possible_doubles(
        self, request: GroupRequest, people: Collection[str]
    ) -> tuple[list[str], list[str]]:
        """Return the listed approvers with no Slack id, and the unlisted people whom they could be."""
        groups = self.tenant.approvers.get(request.approvers), self._backup_of(request)
        roles = {group.role for group in groups if group}
        listed = {person: entry for person in people if (entry := self.tenant.people.get(person))}
        without_id = [name for name, entry in listed.items() if not entry.slack and roles & set(entry.roles)]
        return without_id, list(filter(unlisted_user, people))

    def _backup_of(self, request: GroupRequest) -> ApproverGroup | None:
        group = self.tenant.approvers.get(request.approvers)
        is_still_backup = group and group.backup == request.backup
        return self.tenant.approvers[request.backup] if request.backup and is_still_backup else None
