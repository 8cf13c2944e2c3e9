"""Who may read and decide an approval, and whether its votes are enough, by today's roles and groups.

It needs the quorum of every group, stage by stage. A vote counts in one stage, and there in each group that
its author is in or covers for. After escalation a backup's members may vote too, and then the larger quorum
of the two holds.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import product

from sayso.config.checks.stages import unfilled_stages
from sayso.config.model import ApproverGroup, Tenant
from sayso.db import Transaction
from sayso.models import Actor
from sayso.people import find_actor, lacks_slack_id, may_be_one, people_with, unlisted_user
from sayso.policy.stages import combined, groups_in, only, stages_in
from sayso_approvals import store
from sayso_approvals.models import Approval, ApprovalStatus, Cover, GroupRequest, Vote


@dataclass(frozen=True)
class Need:
    """One group's share in the decision."""

    approvers: str
    role: str
    backup_role: str | None
    votes: int
    quorum: int
    stage: int = 1
    uncounted: int = 0
    """Further votes that may be the asker's, or someone's second, since a person has no Slack id."""

    @property
    def is_met(self) -> bool:
        return self.votes >= self.quorum

    @property
    def roles(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.role, self.backup_role])))


@dataclass(frozen=True)
class Support:
    """A vote for the call, cast or only considered, with the roles that its people have now."""

    voter: Actor
    stage: int
    absent: Actor | None = None
    """The person whom the voter covers for."""

    @property
    def people(self) -> list[str]:
        return [actor.person for actor in (self.voter, self.absent) if actor]


@dataclass(frozen=True)
class VotingRight:
    """A person's right to vote."""

    approvers: str
    since: int
    support: Support


@dataclass(frozen=True)
class Quorum:
    """An approval with its groups and votes, judged by today's configuration."""

    tenant: Tenant
    approval: Approval
    requests: Sequence[GroupRequest]
    votes: Sequence[Vote]
    support: Sequence[Support]
    """While it is open: the votes for it that stand."""
    covers: Sequence[Cover] = ()
    """All of the tenant's that have not ended, begun or not."""
    members: Mapping[str, Collection[str]] = field(default_factory=dict)
    """While it is open and has several stages: who is in each of its groups, or in that group's backup."""

    @classmethod
    def of(cls, tx: Transaction, tenant: Tenant, approval: Approval) -> "Quorum":
        return cls.of_many(tx, tenant, [approval])[0]

    @classmethod
    def of_many(cls, tx: Transaction, tenant: Tenant, approvals: Sequence[Approval]) -> list["Quorum"]:
        ids = [approval.id for approval in approvals]
        (requests, is_anyone_away), votes = store.requests_and_absence(tx, ids), store.votes_of(tx, ids)
        covers = store.covers_in(tx, tenant) if is_anyone_away else []
        quorums, holders = [], cache(partial(people_with, tx, tenant))
        for approval in approvals:
            support = [
                Support(
                    voter, vote.stage, find_actor(tx, tenant, name) if (name := vote.on_behalf_of) else None
                )
                for vote in votes[approval.id]
                if approval.status.is_open and not vote.superseded_at
                if (voter := find_actor(tx, tenant, vote.person))
            ]
            # A drill copies a past call, which a delegate may have no right to read.
            theirs = () if approval.is_drill else covers
            is_staged = approval.status.is_open and len(stages_in(approval.stages)) > 1
            members = _members_of(tenant, approval, holders) if is_staged else {}
            quorums.append(
                cls(tenant, approval, requests[approval.id], votes[approval.id], support, theirs, members)
            )
        return quorums

    @property
    def deciding(self) -> list[GroupRequest]:
        return [request for request in self.requests if request.decides]

    @cached_property
    def stages(self) -> list[list[str]]:
        return stages_in(self.approval.stages) or [[request.approvers for request in self.deciding]]

    @cached_property
    def needs(self) -> list[Need]:
        """The share of every group, also of those whose stage has passed or has yet to come."""
        return [self._need(name, self.support) for stage in self.stages for name in stage]

    @property
    def stage(self) -> int:
        """The first stage that lacks votes, counted from 1, or else the last."""
        return next((need.stage for need in self.needs if not need.is_met), len(self.stages))

    @property
    def present_needs(self) -> list[Need]:
        stage = self.stage
        return [need for need in self.needs if need.stage == stage]

    @property
    def is_satisfied(self) -> bool:
        return bool(self.needs) and all(need.is_met for need in self.needs)

    @property
    def awaited(self) -> list[GroupRequest]:
        return [request for request in self.deciding if not self.need_of(request).is_met]

    @property
    def awaited_covers(self) -> list[Cover]:
        """The covers, begun or not, for members of the awaited groups and of their backups."""
        names = {name for request in self.awaited for name in (request.approvers, request.backup)}
        return [cover for each in self.requests if each.approvers in names for cover in self.covers_for(each)]

    def awaits_vote_of(self, actor: Actor) -> bool:
        right = self.right_of(actor) if self.approval.status is ApprovalStatus.PENDING else None
        return right is not None and self.objection_to(right.support) is None

    def need_of(self, request: GroupRequest) -> Need:
        return self._need(request.approvers, self.support)

    def may_read(self, actor: Actor) -> bool:
        groups = [
            group for request in self.requests if (group := self.tenant.approvers.get(request.approvers))
        ]
        if actor.is_ops or (actor.person == self.approval.requester and not self.approval.is_drill):
            return True
        if any(group.role in actor.roles for group in groups):
            return True
        if any(vote.person == actor.person and vote.on_behalf_of for vote in self.votes):
            return True
        return any(
            group.allow_delegates and group.role in cover.absent.roles
            for cover, group in product(self._covers_by(actor), groups)
            if cover.absent.person != self.approval.requester
            if (self.approval.closed_at or cover.starts_at) >= cover.starts_at
        )

    def right_of(self, actor: Actor) -> VotingRight | None:
        """Return the right in the present stage, or else in an earlier one, which may still reject or edit.

        A delegate votes for one absent person at most, and only if that helps more than their own vote.
        """
        choices = [None, *(cover.absent for cover in self._covers_by(actor))]
        for stage in range(self.stage, 0, -1):
            found = (self._right_to(Support(actor, stage, absent)) for absent in choices)
            if rights := list(filter(None, found)):
                return max(rights, key=lambda right: self._worth_of(right.support))
        return None

    def objection_to(self, support: Support) -> str | None:
        """Name the reason why someone with a right to decide cannot add their approval, if there is one."""
        voter = support.voter.person
        if any(cast.voter.person == voter for cast in self.support):
            return "second_vote"
        if support.stage != self.stage:
            return "stage_passed"
        if self._is_absent_counted(support):
            return "absent_voted"
        if any(voter in cast.people for cast in self.support) and not self._gain_from(support):
            return "delegate_voted"
        if self._repeats_a_stage(support):
            return "maybe_second_vote"
        return "needed_later" if self._is_needed_later(support) else None

    def takes_edit_as_vote(self, editor: Support) -> bool:
        """Whether the edit that made this version is a vote for it. A later stage votes in its turn."""
        if editor.stage != 1 or self._is_needed_later(editor):
            return False
        return len(self.stages) == 1 or self._right_to(editor) is not None

    def stages_after_edit(self, asked: str | None, editor: Support | None) -> str:
        """Return who decides once an edit has made the rules ask for `asked`.

        Any other group that has had the request keeps its place, unless the editor alone meets its quorum.
        """
        kept = [
            request.approvers
            for request in self.requests
            if request.approvers in groups_in(asked)
            or not (editor and self._need(request.approvers, [editor]).is_met)
        ]
        return combined(asked, only(self.stages, kept))

    def covers_for(self, request: GroupRequest) -> list[Cover]:
        """List the covers, begun or not, whose delegates can vote for a member of this group."""
        group = self.tenant.approvers.get(request.approvers)
        return [
            cover
            for cover in self.covers
            if group and group.allow_delegates and group.role in cover.absent.roles
            if not self._involves_asker([cover.absent.person, cover.delegate])
        ]

    def _covers_by(self, actor: Actor) -> list[Cover]:
        # A stranger who clicks in Slack has a name too, and no roles.
        is_known = actor.roles or actor.person in self.tenant.people
        return [
            cover for cover in self.covers if is_known and cover.has_begun and cover.delegate == actor.person
        ]

    def _request_to(self, name: str) -> GroupRequest | None:
        return next((request for request in self.requests if request.approvers == name), None)

    def _need(self, name: str, support: Sequence[Support]) -> Need:
        stage = next((number for number, names in enumerate(self.stages, 1) if name in names), 0)
        group, request = self.tenant.approvers.get(name), self._request_to(name)
        if group is None:
            return Need(name, name, None, 0, 1, stage)
        if request is None:
            return Need(name, group.role, None, 0, group.quorum, stage)
        # By the member whose right is used, so that a person and their delegate are one vote.
        by_member = {
            right.support.people[-1]: right
            for cast in support
            if cast.stage == stage and not self._repeats_a_stage(cast)
            if (right := self._right_in(request, cast))
        }
        backup = self._backup_of(request)
        bars_asker = not all(each.allow_requester for each in (group, backup) if each)
        rights = self._surely_distinct(list(by_member.values()), bars_asker=bars_asker)
        own = sum(right.approvers == name for right in rights)
        helped = backup and own < min(group.quorum, len(rights))
        quorum = max(group.quorum, backup.quorum) if backup and helped else group.quorum
        backup_role = backup.role if backup else None
        return Need(name, group.role, backup_role, len(rights), quorum, stage, len(by_member) - len(rights))

    def _surely_distinct(self, rights: Sequence[VotingRight], *, bars_asker: bool) -> list[VotingRight]:
        """Keep as many votes as certainly come from different people, none of whom is the asker.

        Someone who is listed without a Slack id could be any one of the unlisted Slack users.
        """
        kinds: dict[tuple[bool, ...], list[VotingRight]] = {
            kind: [] for kind in product((False, True), repeat=2)
        }
        for right in rights:
            people = right.support.people
            without_id = any(lacks_slack_id(self.tenant, person) for person in people)
            kinds[without_id, any(map(unlisted_user, people))].append(right)
        certain, unlisted, listed, mixed = kinds.values()
        if bars_asker and lacks_slack_id(self.tenant, self.approval.requester):
            unlisted = unlisted[1:]
        return certain + max(unlisted, listed, mixed[:1], key=len)

    def _repeats_a_stage(self, support: Support) -> bool:
        """Whether one of a vote's people has, or may have, a vote in an earlier stage."""
        earlier = (person for cast in self.support if cast.stage < support.stage for person in cast.people)
        return any(may_be_one(self.tenant, *pair) for pair in product(earlier, support.people))

    def _is_needed_later(self, support: Support) -> bool:
        """Whether a vote would leave too few people for the stages, when without it there are enough."""
        if support.stage == len(self.stages):
            return False
        return self._can_be_completed(self.support) and not self._can_be_completed([*self.support, support])

    def _can_be_completed(self, support: Sequence[Support]) -> bool:
        """Whether enough different people are left to cast the votes that the stages still lack."""
        voted = {person for cast in support for person in cast.people}
        left = {name: set(self.members.get(name, ())) - voted for name in groups_in(self.approval.stages)}
        needs = ([self._need(name, support) for name in stage] for stage in self.stages)
        # A vote may count in all the groups of its stage, so only one group of each stage is tried at once.
        return not any(
            unfilled_stages({need.approvers: need.quorum - need.votes for need in chosen}, left)
            for chosen in product(*needs)
        )

    def _is_absent_counted(self, support: Support) -> bool:
        absent = support.absent
        return absent is not None and any(absent.person in cast.people for cast in self.support)

    def _gain_from(self, support: Support) -> int:
        """Count the groups that still lack votes, and would get one more."""
        return sum(
            self._need(need.approvers, [*self.support, support]).votes > need.votes
            for need in self.needs
            if not need.is_met
        )

    def _worth_of(self, support: Support) -> int:
        return -1 if self._is_absent_counted(support) else self._gain_from(support)

    def _right_to(self, support: Support) -> VotingRight | None:
        requests = filter(None, map(self._request_to, self.stages[support.stage - 1]))
        rights = filter(None, (self._right_in(request, support) for request in requests))
        right = min(rights, key=lambda right: (right.support != support, right.since), default=None)
        return right if right and right.support == support else None

    def _right_in(self, request: GroupRequest, support: Support) -> VotingRight | None:
        """Return the voter's own right in a group, or else that of the person whom they cover for."""
        if own := self._membership(request, support.voter):
            return VotingRight(*own, replace(support, absent=None))
        if support.absent is None or self._involves_asker(support.people):
            return None
        # Only the absent person's own roles count, so cover does not cascade.
        if (theirs := self._membership(request, support.absent)) is None:
            return None
        is_allowed = all(
            self.tenant.approvers[name].allow_delegates for name in (request.approvers, theirs[0])
        )
        return VotingRight(*theirs, support) if is_allowed else None

    def _membership(self, request: GroupRequest, actor: Actor) -> tuple[str, int] | None:
        """Return the group through which a person is asked, and since when."""
        group, backup = self.tenant.approvers.get(request.approvers), self._backup_of(request)
        is_own = self._is_own(actor, {each.role for each in (group, backup) if each})
        if group is None or (is_own and not group.allow_requester):
            return None
        version_at = self.approval.asked_at or 0
        if group.role in actor.roles:
            return request.approvers, max(request.asked_at, version_at)
        is_barred = is_own and not (backup and backup.allow_requester)
        if backup and request.backup and backup.role in actor.roles and not is_barred:
            return request.backup, max(request.escalate_at or 0, version_at)
        return None

    def _is_own(self, actor: Actor, roles: set[str]) -> bool:
        """Whether this is the asker, or is likely to be: both are members, and one has no Slack id."""
        asker = self.tenant.people.get(self.approval.requester)
        is_likely = asker is None or not roles.isdisjoint(asker.roles)
        return actor.person == self.approval.requester or (is_likely and self._involves_asker([actor.person]))

    def _involves_asker(self, people: Sequence[str]) -> bool:
        return any(may_be_one(self.tenant, person, self.approval.requester) for person in people)

    def _backup_of(self, request: GroupRequest) -> ApproverGroup | None:
        group = self.tenant.approvers.get(request.approvers)
        is_still_backup = group and group.backup == request.backup
        return self.tenant.approvers[request.backup] if request.backup and is_still_backup else None


def _members_of(
    tenant: Tenant, approval: Approval, holders: Callable[[str], list[str]]
) -> dict[str, set[str]]:
    """Return who could ever vote in each of an approval's groups. `holders` names the people with a role."""
    members = {}
    for name in groups_in(approval.stages):
        if group := tenant.approvers.get(name):
            groups = [group, *([tenant.approvers[group.backup]] if group.backup else [])]
            barred = set() if group.allow_requester else {approval.requester}
            members[name] = {person for each in groups for person in holders(each.role)} - barred
    return members
