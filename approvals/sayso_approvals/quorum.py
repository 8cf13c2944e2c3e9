"""Who may read and decide an approval, and whether its votes are enough, by today's roles and groups.

It needs the quorum of every group that `decides`. One vote counts in each of those that its author is in.
After escalation a backup's members fill seats too, and then the larger quorum of the two holds.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sayso.config.model import ApproverGroup, Tenant
from sayso.db.transaction import Transaction
from sayso.models.run import Actor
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
    tenant: Tenant
    approval: Approval
    asks: Sequence[GroupRequest]
    votes: Sequence[Vote]
    supporters: Sequence[Actor]
    """While it is open: those whose vote for it stands, with the roles that they have now."""

    @classmethod
    def of(cls, tx: Transaction, tenant: Tenant, approval: Approval) -> "Quorum":
        return cls.of_each(tx, tenant, [approval])[0]

    @classmethod
    def of_each(cls, tx: Transaction, tenant: Tenant, approvals: Sequence[Approval]) -> list["Quorum"]:
        ids = [each.id for each in approvals]
        asked, cast = store.requests_of(tx, ids), store.votes_of(tx, ids)
        panels = []
        for each in approvals:
            standing = [vote for vote in cast[each.id] if each.status.is_open and not vote.superseded_at]
            supporters = [actor for vote in standing if (actor := find_actor(tx, tenant, vote.person))]
            panels.append(cls(tenant, each, asked[each.id], cast[each.id], supporters))
        return panels

    @property
    def deciding(self) -> list[GroupRequest]:
        return [ask for ask in self.asks if ask.decides]

    @property
    def needs(self) -> list[Need]:
        return [self.need_of(ask, self.supporters) for ask in self.deciding]

    @property
    def is_satisfied(self) -> bool:
        return bool(needs := self.needs) and all(need.is_met for need in needs)

    @property
    def awaited(self) -> list[GroupRequest]:
        return [ask for ask in self.deciding if not self.need_of(ask, self.supporters).is_met]

    def may_read(self, actor: Actor) -> bool:
        groups = (self.tenant.approvers.get(ask.approvers) for ask in self.asks)
        is_member = any(group and group.role in actor.roles for group in groups)
        return is_member or actor.is_ops or actor.person == self.approval.requester

    def seat_of(self, actor: Actor) -> VotingRight | None:
        seats = (self._seat_in(ask, actor) for ask in self.deciding)
        return min(filter(None, seats), key=lambda seat: seat.since, default=None)

    def need_of(self, ask: GroupRequest, supporters: Sequence[Actor]) -> Need:
        if (group := self.tenant.approvers.get(ask.approvers)) is None:
            return Need(ask.approvers, ask.approvers, None, 0, 1)
        seated = {actor.person: seat for actor in supporters if (seat := self._seat_in(ask, actor))}
        doubles = min(self._possible_doubles(ask, seated), key=len)
        seats = [seat for person, seat in seated.items() if person not in doubles]
        own, backup = sum(seat.approvers == ask.approvers for seat in seats), self._backup_of(ask)
        helped = backup and own < min(group.quorum, len(seats))
        quorum = max(group.quorum, backup.quorum) if backup and helped else group.quorum
        return Need(ask.approvers, group.role, backup.role if backup else None, len(seats), quorum)

    def _seat_in(self, ask: GroupRequest, actor: Actor) -> VotingRight | None:
        group, backup = self.tenant.approvers.get(ask.approvers), self._backup_of(ask)
        requester = self.approval.requester
        is_own = actor.person == requester or all(self._possible_doubles(ask, [actor.person, requester]))
        if group is None or (is_own and not group.allow_requester):
            return None
        version_at = self.approval.asked_at or 0
        if group.role in actor.roles:
            return VotingRight(ask.approvers, max(ask.asked_at, version_at))
        if backup and ask.backup and backup.role in actor.roles and (backup.allow_requester or not is_own):
            return VotingRight(ask.backup, max(ask.escalate_at or 0, version_at))
        return None

    def _possible_doubles(self, ask: GroupRequest, people: Collection[str]) -> tuple[list[str], list[str]]:
        """Return the listed approvers with no Slack id, and the unlisted people whom they could be."""
        roles = {
            group.role for group in (self.tenant.approvers.get(ask.approvers), self._backup_of(ask)) if group
        }
        without_id = [
            person
            for person in people
            if (entry := self.tenant.people.get(person))
            and not entry.slack
            and roles.intersection(entry.roles)
        ]
        return without_id, list(filter(unlisted_user, people))

    def _backup_of(self, ask: GroupRequest) -> ApproverGroup | None:
        group = self.tenant.approvers.get(ask.approvers)
        return (
            self.tenant.approvers[ask.backup] if group and ask.backup and group.backup == ask.backup else None
        )
