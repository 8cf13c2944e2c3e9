"""Who is in each of a tenant's Slack user groups, as Slack last told us."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import NOW, group_members, listed_users, user_groups
from sayso.db.transaction import Transaction

# Someone may have been removed meanwhile, so an older list grants nothing.
TRUSTED_FOR_MS = 6 * 3_600_000


@dataclass(frozen=True)
class Group:
    id: str
    read_at: int = 0
    """When the reading of the stored list began."""
    changed_at: int = 0
    """When Slack last said that it had changed."""
    ask_after: int = 0
    """Nobody asks Slack before this: another is asking, or has just failed."""
    problem: str | None = None

    def due_at(self, max_age_ms: int) -> int:
        return 0 if self.changed_at >= self.read_at else self.read_at + max_age_ms


_group, _member = user_groups.c, group_members.c
_THIS = _group.id == sa.bindparam("this_group")
_ALL = scope.select(user_groups, *(column for column in _group if column.name != "tenant"))
_ENSURE = scope.Upsert(
    user_groups, ("id",), new={"read_at": 0, "changed_at": 0, "ask_after": 0}, existing={"id": _group.id}
)
_UPDATE = scope.update(user_groups).where(_THIS)
_CLAIM = (
    _UPDATE.where(_group.ask_after <= NOW, _group.read_at == sa.bindparam("seen_read_at"))
    .values(ask_after=NOW + sa.bindparam("ms", type_=sa.BigInteger), problem=None)
    .returning(NOW)
)
_EMPTY = scope.delete(group_members).where(_member.group_id == sa.bindparam("this_group"))
_REMOVE = _EMPTY.where(_member.slack_user == sa.bindparam("this_user"))
_TRUSTED = (
    scope.select(group_members, _member.group_id)
    .join(user_groups, (_group.tenant == _member.tenant) & (_group.id == _member.group_id))
    .where(_group.read_at > NOW - TRUSTED_FOR_MS)
)
_OF_USER = _TRUSTED.where(_member.slack_user == sa.bindparam("this_user"))
_IN_GROUPS = _TRUSTED.with_only_columns(_member.slack_user).where(
    _member.group_id.in_(sa.bindparam("group_ids", expanding=True))
)
_LAST_KNOWN = scope.select(group_members, _member.slack_user).where(
    _member.group_id.in_(sa.bindparam("group_ids", expanding=True))
)
_listed = listed_users.c
_LISTED_AS = scope.select(listed_users, _listed.person).where(_listed.slack_user == sa.bindparam("this_user"))
_NOTE_LISTED = scope.Upsert(
    listed_users, ("slack_user", "person"), new={}, existing={"person": _listed.person}
)


def groups_of(tx: Transaction, slack_user: str) -> set[str]:
    return set(tx.run(_OF_USER, this_user=slack_user).scalars())


def members_of(tx: Transaction, group_ids: Collection[str]) -> set[str]:
    return set(tx.run(_IN_GROUPS, group_ids=list(group_ids)).scalars())


def last_known_members_of(tx: Transaction, group_ids: Collection[str]) -> set[str]:
    """Return the members by the stored lists, however old. Give nobody a right by this."""
    return set(tx.run(_LAST_KNOWN, group_ids=list(group_ids)).scalars())


def ever_listed_as(tx: Transaction, slack_user: str) -> set[str]:
    return set(tx.run(_LISTED_AS, this_user=slack_user).scalars())


def note_listed(tx: Transaction, slack_users: Mapping[str, str]) -> None:
    """Store each person's Slack id. They go in order, or workers that do so at once could deadlock."""
    for person, user in sorted(slack_users.items()):
        tx.run(_NOTE_LISTED, person=person, slack_user=user)


def states(tx: Transaction, group_ids: Collection[str]) -> list[Group]:
    stored = {row.id: Group(**row._mapping) for row in tx.run(_ALL)}
    return [stored.get(group_id) or Group(group_id) for group_id in group_ids]


def claim(tx: Transaction, group: Group, for_ms: int) -> int | None:
    """Take the turn to ask Slack, and return the time. None if another has it, or has just used it."""
    tx.run(_ENSURE, id=group.id)
    return tx.run(_CLAIM, this_group=group.id, seen_read_at=group.read_at, ms=for_ms).scalar()


def store(tx: Transaction, group_id: str, members: Collection[str], read_at: int) -> None:
    newer = _UPDATE.where(_group.read_at < read_at).values(read_at=read_at, ask_after=0, problem=None)
    if tx.run(newer, this_group=group_id).rowcount:
        tx.run(_EMPTY, this_group=group_id)
        rows = [{"group_id": group_id, "slack_user": user} for user in set(members)]
        tx.run_each(scope.insert(group_members), rows)


def note_failure(tx: Transaction, group_id: str, problem: str, wait_ms: int) -> None:
    tx.run(_UPDATE.values(ask_after=NOW + wait_ms), this_group=group_id, problem=problem)


def note_change(tx: Transaction, group_id: str, removed: Collection[str]) -> None:
    """Events may come out of order, so they only take away. Whoever was added is found by reading again."""
    tx.run(_UPDATE.values(changed_at=NOW), this_group=group_id)
    tx.run_each(_REMOVE, [{"this_group": group_id, "this_user": user} for user in removed])
