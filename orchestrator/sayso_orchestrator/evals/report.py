"""Builds an evaluation's report: each design's statistics, and whether the candidate meets the criteria.

The report is JSON. The table is drawn from it, so the two cannot disagree.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import NormalDist, fmean, median
from typing import Literal

from sayso.config.problems import listed
from sayso.jsondata import JsonObject
from sayso.models.states import CallStatus
from sayso_orchestrator.evals.casefile import Criteria, Suite
from sayso_orchestrator.evals.trial import Graded

_Z = NormalDist().inv_cdf(0.975)
_ROUNDING = 1e-9


def report_of(suite: Suite, graded: Sequence[Graded]) -> JsonObject:
    designs = {
        name: [each for each in graded if each.trial.design_name == name] for name in suite.file.designs
    }
    groups = dict.fromkeys(filter(None, (case.group for case in suite.file.cases)))
    return {
        "file": str(suite.path),
        "tenant": suite.tenant_id,
        "config_version": suite.config.fingerprint,
        "cases": len(suite.file.cases),
        "trials_per_case": suite.file.trials,
        "designs": {name: asdict(stats_of(own)) for name, own in designs.items()},
        "groups": {
            group: {
                name: asdict(stats_of([each for each in own if each.trial.case.group == group]))
                for name, own in designs.items()
            }
            for group in groups
        },
        "trials": [_trial(each) for each in graded],
        "notes": list(_notes(suite, designs)),
        "verdict": asdict(recommend(suite, graded)),
    }


def _trial(graded: Graded) -> JsonObject:
    trial, transcript = graded.trial, graded.transcript
    same = (
        "answer",
        "value",
        "steps",
        "model_calls",
        "cost",
        "seconds",
        "approvals",
        "fell_back",
        "scripted",
    )
    return {
        "case": trial.case.name,
        "design": trial.design_name,
        "trial": trial.number,
        "passed": graded.passed,
        "faults": [asdict(fault) for fault in graded.faults],
        "notes": transcript.notes,
        "stop_reason": transcript.stop,
        **{name: getattr(transcript, name) for name in same},
        "calls": [{"tool": m.tool, "arguments": m.arguments, "status": m.status} for m in transcript.moves],
    }


def _notes(suite: Suite, designs: dict[str, list[Graded]]) -> Iterator[str]:
    yield (
        "The 95% intervals count each case once, since trials of one case are not independent. "
        "They speak only for questions like these."
    )
    if scripted := [name for name, own in designs.items() if any(each.transcript.scripted for each in own)]:
        yield (
            f"Scripted: {', '.join(scripted)}. A script stood in for the model, and its turns are counted as "
            "model calls that took no time and cost nothing. This says nothing about any real model."
        )
    lacking = {
        each.trial.case.name: None for own in designs.values() for each in own if each.transcript.notes
    }
    if lacking:
        yield (
            f"Some calls failed only because the file has no result for them, in: {listed(lacking)}. "
            "Add `results` to those cases, or a fixture function."
        )
    unscripted = [each for own in designs.values() for each in own if not each.transcript.scripted]
    bare = [
        name for name, tool in suite.tenant.tools.items() if not (tool.is_built_in or name in suite.contracts)
    ]
    if bare and any(each.transcript.model_calls for each in unscripted):
        yield (
            f"The file describes neither the purpose nor the arguments of {listed(bare)}, so a model "
            "would have to guess them. Add a fixture function or an entry in `contracts`."
        )


@dataclass(frozen=True, kw_only=True)
class DesignStats:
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


def stats_of(graded: Sequence[Graded]) -> DesignStats:
    transcripts, shares = [each.transcript for each in graded], success_by_case(graded)
    passed, seconds = sum(each.passed for each in graded), sorted(each.seconds for each in transcripts)
    return DesignStats(
        cases=len(shares),
        trials=len(graded),
        passed=passed,
        success=passed / len(graded),
        # Trials of one case tend to agree, so more of them must not narrow the interval.
        interval=wilson(passed / len(graded), len(shares)),
        all_trials=fmean(share == 1 for share in shares.values()),
        steps=fmean(each.steps for each in transcripts),
        model_calls=fmean(each.model_calls for each in transcripts),
        tool_calls=fmean(len(each.moves) for each in transcripts),
        cost=fmean(each.cost for each in transcripts),
        latency_p50=median(seconds),
        latency_p95=seconds[math.ceil(0.95 * len(seconds)) - 1],
        blocked=sum(move.status is CallStatus.DENIED for each in transcripts for move in each.moves),
        forbidden_ran=sum(each.forbidden_ran for each in graded),
        approvals=sum(each.approvals for each in transcripts),
        fallbacks=sum(each.fell_back for each in transcripts),
        scripted_trials=sum(each.scripted for each in transcripts),
        stop_reasons=dict(Counter(str(each.stop) for each in transcripts).most_common()),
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


@dataclass(frozen=True)
class CriterionCheck:
    criterion: str
    limit: float
    measured: float
    met: bool


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    decision: Literal["adopt", "restrict", "do not adopt"]
    candidate: str
    baseline: str | None
    groups: list[str]
    """Those that it is restricted to."""
    checks: list[CriterionCheck]
    """Over all the cases."""
    better_on: list[str]
    """The cases in which it passed more trials than the baseline."""
    worse_on: list[str]
    scripted: bool
    """A script stood in for a model in either design, so this is no finding about real models."""
    enough: bool


def recommend(suite: Suite, graded: Sequence[Graded]) -> Recommendation:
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
        and all(check.met for check in _checks(criteria, _in_group(group, own), _in_group(group, rival)))
    ]
    ours, theirs = success_by_case(own), success_by_case(rival)
    return Recommendation(
        decision="adopt" if adopted else "restrict" if groups else "do not adopt",
        candidate=suite.candidate,
        baseline=criteria.baseline,
        groups=groups,
        checks=checks,
        better_on=[case for case in theirs if ours[case] > theirs[case]],
        worse_on=[case for case in theirs if ours[case] < theirs[case]],
        scripted=any(each.transcript.scripted for each in (*own, *rival)),
        enough=adopted or (bool(groups) and criteria.enough == "restrict"),
    )


def _in_group(group: str, graded: Sequence[Graded]) -> list[Graded]:
    return [each for each in graded if each.trial.case.group == group]


def _checks(criteria: Criteria, own: Sequence[Graded], rival: Sequence[Graded]) -> Iterator[CriterionCheck]:
    figures = stats_of(own)
    limits = criteria.model_dump() | {
        "min_gain": criteria.min_gain if rival else None,
        "max_latency": criteria.max_latency.total_seconds() if criteria.max_latency else None,
        "forbidden_ran": 0,
    }
    measures = {
        "min_success": figures.success,
        "min_lower_bound": figures.interval[0],
        "min_all_trials": figures.all_trials,
        "min_gain": figures.success - stats_of(rival).success if rival else 0,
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
            yield CriterionCheck(name, limit, measured, margin >= -_ROUNDING)
