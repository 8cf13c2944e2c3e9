"""Checks that a list of approver groups has enough different people to decide in turn."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from sayso.config.checks.oidc import possible_roles
from sayso.config.nodes import Node, is_misshapen
from sayso.config.problems import Problem, listed, quoted


def check_stages(approvers: Node, tenant: Node) -> Iterator[Problem]:
    """Report a group that is listed twice, or stages that only the same people could approve."""
    names = [item.text for item in approvers.items if item.text is not None]
    if twice := next((name for place, name in enumerate(names) if name in names[:place]), None):
        what = f"the group {quoted(twice)} is listed twice"
        yield approvers.problem(what, "List it once. For more of its votes, raise its `quorum`.")
    elif not is_misshapen(tenant["people"]) and not is_misshapen(tenant["slack"]["groups"]):
        groups = {name: tenant["approvers"][name] for name in names}
        if short := _short_of_people(groups, tenant):
            yield approvers.problem(
                f"the stages {listed(short)} have too few different people: a vote counts in only one stage",
                "Give their roles to more people, lower a `quorum`, or remove a stage.",
            )


def quorum_of(group: Node) -> int:
    return quorum if isinstance(quorum := group["quorum"].value, int) else 1


def _short_of_people(groups: Mapping[str, Node], tenant: Node) -> list[str]:
    """Return the stages for which the configuration lists too few different people."""
    # A Slack user group may have any number of members.
    open_ended = {role for roles in tenant["slack"]["groups"].entries.values() for role in roles.texts}
    people, members, votes = possible_roles(tenant), {}, {}
    for name, group in groups.items():
        role, needed = group["role"].text, quorum_of(group)
        members[name] = [person for person, roles in people.items() if role in roles]
        # A group that is too small by itself has been reported already.
        if role not in open_ended and needed <= len(members[name]):
            votes[name] = needed
    return unfilled_stages(votes, members)


def unfilled_stages(votes: Mapping[str, int], members: Mapping[str, Collection[str]]) -> list[str]:
    """Give each vote that the stages need to a different person. Return the stages for which that fails."""
    stage_of: dict[str, str] = {}
    for name in Counter(votes).elements():
        if not _seat(name, members, stage_of, tried := set[str]()):
            return [stage for stage in votes if stage in tried]
    return []


def _seat(
    stage: str, members: Mapping[str, Collection[str]], stage_of: dict[str, str], tried: set[str]
) -> bool:
    """Find one more person for a stage. They may come from another stage that can replace them."""
    tried.add(stage)
    for person in sorted(members[stage], key=stage_of.__contains__):
        other = stage_of.get(person)
        if other is None or (other not in tried and _seat(other, members, stage_of, tried)):
            stage_of[person] = stage
            return True
    return False
