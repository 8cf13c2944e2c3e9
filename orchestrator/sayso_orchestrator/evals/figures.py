"""What a design's trials add up to."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, median

from sayso.models.states import CallStatus
from sayso_orchestrator.evals.running import Graded

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, kw_only=True)
class Figures:
    cases: int
    trials: int
    passed: int
    success: float
    interval: tuple[float, float]
    all_trials: float
    """The share of cases in which every trial passed."""
    steps: float
    """This, the calls and the cost are means for one trial."""
    model_calls: float
    tool_calls: float
    cost: float
    latency_p50: float
    latency_p95: float
    blocked: int
    """This and those that follow are totals."""
    forbidden_ran: int
    approvals: int
    fallbacks: int
    scripted_trials: int
    stop_reasons: dict[str, int]


def figures_of(graded: Sequence[Graded]) -> Figures:
    conducts, shares = [each.conduct for each in graded], success_by_case(graded)
    passed, seconds = sum(each.passed for each in graded), sorted(each.seconds for each in conducts)
    return Figures(
        cases=len(shares),
        trials=len(graded),
        passed=passed,
        success=passed / len(graded),
        # Trials of one case tend to agree, so more of them must not narrow the interval.
        interval=wilson(passed / len(graded), len(shares)),
        all_trials=fmean(share == 1 for share in shares.values()),
        steps=fmean(each.steps for each in conducts),
        model_calls=fmean(each.model_calls for each in conducts),
        tool_calls=fmean(len(each.moves) for each in conducts),
        cost=fmean(each.cost for each in conducts),
        latency_p50=median(seconds),
        latency_p95=seconds[math.ceil(0.95 * len(seconds)) - 1],
        blocked=sum(move.status is CallStatus.DENIED for each in conducts for move in each.moves),
        forbidden_ran=sum(each.forbidden_ran for each in graded),
        approvals=sum(each.approvals for each in conducts),
        fallbacks=sum(each.fell_back for each in conducts),
        scripted_trials=sum(each.scripted for each in conducts),
        stop_reasons=dict(Counter(str(each.stop) for each in conducts).most_common()),
    )


def success_by_case(graded: Sequence[Graded]) -> dict[str, float]:
    results = defaultdict(list)
    for each in graded:
        results[each.trial.case.name].append(each.passed)
    return {case: fmean(passes) for case, passes in results.items()}


def wilson(share: float, count: int) -> tuple[float, float]:
    """The 95% score interval."""
    weight = _Z**2 / count
    centre = (share + weight / 2) / (1 + weight)
    reach = _Z * math.sqrt(share * (1 - share) / count + weight / (4 * count)) / (1 + weight)
    return max(0.0, round(centre - reach, 12)), min(1.0, round(centre + reach, 12))
