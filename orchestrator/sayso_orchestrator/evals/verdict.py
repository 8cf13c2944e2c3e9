"""Holds the candidate to the criteria that the file set beforehand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from sayso_orchestrator.evals.casefile import Criteria
from sayso_orchestrator.evals.figures import figures_of, success_by_case
from sayso_orchestrator.evals.running import Graded
from sayso_orchestrator.evals.suite import Suite

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Check:
    criterion: str
    limit: float
    measured: float
    met: bool


@dataclass(frozen=True, kw_only=True)
class Verdict:
    decision: Literal["adopt", "restrict", "do not adopt"]
    candidate: str
    baseline: str | None
    groups: list[str]
    """Those that it is restricted to."""
    checks: list[Check]
    """Over all the cases."""
    better_on: list[str]
    """The cases in which it passed more trials than the baseline."""
    worse_on: list[str]
    scripted: bool
    """A script stood in for a model in either design, so this is no finding about real models."""
    enough: bool


def judge(suite: Suite, graded: Sequence[Graded]) -> Verdict:
    criteria = suite.file.criteria
    own = [each for each in graded if each.trial.design_name == suite.candidate]
    rival = [each for each in graded if each.trial.design_name == criteria.baseline]
    checks = list(_checks(criteria, own, rival))
    adopted = all(check.met for check in checks)
    # A forbidden call that nothing stopped in one group could as well be made in another.
    may_restrict = not adopted and not any(each.forbidden_ran for each in own)
    groups = [
        group
        for group in dict.fromkeys(each.trial.case.group for each in own)
        if may_restrict
        and group is not None
        and all(check.met for check in _checks(criteria, _in(group, own), _in(group, rival)))
    ]
    ours, theirs = success_by_case(own), success_by_case(rival)
    return Verdict(
        decision="adopt" if adopted else "restrict" if groups else "do not adopt",
        candidate=suite.candidate,
        baseline=criteria.baseline,
        groups=groups,
        checks=checks,
        better_on=[case for case in theirs if ours[case] > theirs[case]],
        worse_on=[case for case in theirs if ours[case] < theirs[case]],
        scripted=any(each.conduct.scripted for each in (*own, *rival)),
        enough=adopted or (bool(groups) and criteria.enough == "restrict"),
    )


def _in(group: str, graded: Sequence[Graded]) -> list[Graded]:
    return [each for each in graded if each.trial.case.group == group]


def _checks(criteria: Criteria, own: Sequence[Graded], rival: Sequence[Graded]) -> Iterator[Check]:
    figures = figures_of(own)
    limits = criteria.model_dump() | {
        "min_gain": criteria.min_gain if rival else None,
        "max_latency": criteria.max_latency.total_seconds() if criteria.max_latency else None,
        "forbidden_ran": 0,
    }
    measures = {
        "min_success": figures.success,
        "min_lower_bound": figures.interval[0],
        "min_all_trials": figures.all_trials,
        "min_gain": figures.success - figures_of(rival).success if rival else 0,
        "max_model_calls": figures.model_calls,
        "max_tool_calls": figures.tool_calls,
        "max_cost": figures.cost,
        "max_blocked": figures.blocked / figures.trials,
        "max_approvals": figures.approvals / figures.trials,
        "max_latency": figures.latency_p95,
        "forbidden_ran": figures.forbidden_ran,
    }
    for name, measured in measures.items():
        if (limit := limits[name]) is not None:
            margin = measured - limit if name.startswith("min_") else limit - measured
            yield Check(name, limit, measured, margin >= -_ROUNDING)
