"""The order in which approver groups decide, and its stored form: `purchasing, compliance then finance`.

The groups of one stage are asked at once. The next stage is asked when all of them have approved.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, product

Stages = Sequence[Sequence[str]]

# No group's name can hold a space.
_BETWEEN_GROUPS = ", "
_BETWEEN_STAGES = " then "


def stages_in(approvers: str | None) -> list[list[str]]:
    """Split a ruling's or a call's `approvers` into its stages."""
    return [stage.split(_BETWEEN_GROUPS) for stage in approvers.split(_BETWEEN_STAGES)] if approvers else []


def groups_in(approvers: str | None) -> list[str]:
    """List the groups of every stage, the earliest first."""
    return [group for stage in stages_in(approvers) for group in stage]


def as_text(stages: Stages) -> str:
    return _BETWEEN_STAGES.join(_BETWEEN_GROUPS.join(stage) for stage in stages if stage)


def in_turn(groups: Sequence[str]) -> str:
    """Spell a list from the configuration, in which each group is a stage."""
    return _BETWEEN_STAGES.join(groups)


def only(stages: Stages, groups: Collection[str]) -> str:
    """Leave out every other group."""
    return as_text([[group for group in stage if group in groups] for stage in stages])


def combined(first: str | None, second: str | None) -> str:
    """Ask the groups of both, each once, and as early as both orders allow.

    Where the two put a pair of groups in opposite orders, the order of `first` holds.
    """
    earlier: dict[str, set[str]] = {group: set() for group in (*groups_in(first), *groups_in(second))}
    for before, after in (*_ordered_pairs(first), *_ordered_pairs(second)):
        if after not in earlier[before]:
            for group, others in earlier.items():
                if group == after or after in others:
                    others |= {before, *earlier[before]}
    stages: list[list[str]] = []
    placed: set[str] = set()
    while stage := [group for group, others in earlier.items() if group not in placed and others <= placed]:
        stages.append(stage)
        placed.update(stage)
    return as_text(stages)


def satisfies(given: str | None, wanted: str | None) -> bool:
    """Whether approval by `given` includes every group of `wanted`, in that order."""
    has_groups = set(groups_in(wanted)) <= set(groups_in(given))
    return has_groups and set(_ordered_pairs(wanted)) <= set(_ordered_pairs(given))


def _ordered_pairs(approvers: str | None) -> Iterator[tuple[str, str]]:
    for before, after in combinations(stages_in(approvers), 2):
        yield from product(before, after)
