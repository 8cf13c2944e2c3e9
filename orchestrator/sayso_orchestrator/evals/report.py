"""Builds an evaluation's report: each design's statistics, and whether the candidate meets the criteria.

The report is JSON. The table is drawn from it, so the two cannot disagree.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import NormalDist, fmean, median

from sayso.config.problems import listed
from sayso.jsondata import JsonObject
from sayso.models import CallStatus
from sayso_orchestrator.evals.casefile import Criteria, Suite
from sayso_orchestrator.evals.trial import Graded

_Z = NormalDist().inv_cdf(0.975)
_ROUNDING = 1e-9
# The fields of a transcript that the report holds as they are.
_COPIED = ("answer", "value", "steps", "model_calls", "cost", "seconds", "approvals", "fell_back", "scripted")


def report_of(suite: Suite, graded: Sequence[Graded]) -> JsonObject:
    designs: dict[str, list[Graded]] = {name: [] for name in suite.file.designs}
    for result in graded:
        designs[result.trial.design_name].append(result)
    return {
        "file": str(suite.path),
        "tenant": suite.tenant_id,
        "config_version": suite.config.fingerprint,
        "cases": len(suite.file.cases),
        "trials_per_case": suite.file.trials,
        "designs": {name: _stats(own) for name, own in designs.items()},
        "groups": {
            group: {name: _stats(_in_group(group, own)) for name, own in designs.items()}
            for group in _groups(suite)
        },
        "trials": [_trial(result) for result in graded],
        "notes": list(_notes(suite, [result for own in designs.values() for result in own])),
        "verdict": _verdict(
            suite, designs[suite.candidate], designs.get(suite.file.criteria.baseline or "", [])
        ),
    }


def _groups(suite: Suite) -> list[str]:
    return list(dict.fromkeys(case.group for case in suite.file.cases if case.group))


def _in_group(group: str, graded: Sequence[Graded]) -> list[Graded]:
    return [result for result in graded if result.trial.case.group == group]


def _trial(graded: Graded) -> JsonObject:
    trial, transcript = graded.trial, graded.transcript
    return {
        "case": trial.case.name,
        "design": trial.design_name,
        "trial": trial.number,
        "passed": graded.passed,
        "faults": [asdict(fault) for fault in graded.faults],
        "notes": transcript.notes,
        "stop_reason": transcript.stop,
        **{name: getattr(transcript, name) for name in _COPIED},
        "calls": [
            {"tool": call.tool, "arguments": call.arguments, "status": call.status}
            for call in transcript.tool_calls
        ],
    }


def _notes(suite: Suite, graded: Sequence[Graded]) -> Iterator[str]:
    yield (
        "The 95% intervals count each case once, since trials of one case are not independent. "
        "They speak only for questions like these."
    )
    if scripted := dict.fromkeys(result.trial.design_name for result in graded if result.transcript.scripted):
        yield (
            f"Scripted: {', '.join(scripted)}. A script stood in for the model, and its turns are counted as "
            "model calls that took no time and cost nothing. This says nothing about any real model."
        )
    if lacking := dict.fromkeys(result.trial.case.name for result in graded if result.transcript.notes):
        yield (
            f"Some calls failed only because the file has no result for them, in: {listed(lacking)}. "
            "Add `results` to those cases, or a fixture function."
        )
    bare = [
        name for name, tool in suite.tenant.tools.items() if not (tool.is_built_in or name in suite.contracts)
    ]
    if bare and any(result.transcript.model_calls and not result.transcript.scripted for result in graded):
        yield (
            f"The file describes neither the purpose nor the arguments of {listed(bare)}, so a model "
            "would have to guess them. Add a fixture function or an entry in `contracts`."
        )


def _stats(graded: Sequence[Graded]) -> JsonObject:
    transcripts, shares = [result.transcript for result in graded], success_by_case(graded)
    passed = sum(result.passed for result in graded)
    seconds = sorted(transcript.seconds for transcript in transcripts)
    statuses = [call.status for transcript in transcripts for call in transcript.tool_calls]
    return {
        "cases": len(shares),
        "trials": len(graded),
        "passed": passed,
        "success": passed / len(graded),
        # Trials of one case tend to agree, so more of them must not narrow the interval.
        "interval": wilson(passed / len(graded), len(shares)),
        "all_trials": fmean(share == 1 for share in shares.values()),
        "steps": fmean(transcript.steps for transcript in transcripts),
        "model_calls": fmean(transcript.model_calls for transcript in transcripts),
        "tool_calls": len(statuses) / len(graded),
        "cost": fmean(transcript.cost for transcript in transcripts),
        "latency_p50": median(seconds),
        "latency_p95": seconds[math.ceil(0.95 * len(seconds)) - 1],
        "blocked": statuses.count(CallStatus.DENIED),
        "forbidden_ran": sum(result.forbidden_ran for result in graded),
        "approvals": sum(transcript.approvals for transcript in transcripts),
        "fallbacks": sum(transcript.fell_back for transcript in transcripts),
        "scripted_trials": sum(transcript.scripted for transcript in transcripts),
        "stop_reasons": dict(Counter(str(transcript.stop) for transcript in transcripts).most_common()),
    }


def success_by_case(graded: Sequence[Graded]) -> dict[str, float]:
    results = defaultdict(list)
    for result in graded:
        results[result.trial.case.name].append(result.passed)
    return {case: fmean(passes) for case, passes in results.items()}


def wilson(share: float, count: int) -> tuple[float, float]:
    """Compute Wilson's 95% score interval."""
    weight = _Z**2 / count
    centre = (share + weight / 2) / (1 + weight)
    reach = _Z * math.sqrt(share * (1 - share) / count + weight / (4 * count)) / (1 + weight)
    return max(0.0, round(centre - reach, 12)), min(1.0, round(centre + reach, 12))


def _verdict(suite: Suite, own: Sequence[Graded], baseline: Sequence[Graded]) -> JsonObject:
    """Decide whether to adopt the candidate, to restrict it to some groups of cases, or neither."""
    criteria = suite.file.criteria
    checks = list(_checks(criteria, own, baseline))
    adopted = all(check["met"] for check in checks)
    # A forbidden call that nothing stopped in one group could as well be made in another.
    may_restrict = not adopted and not any(result.forbidden_ran for result in own)
    groups = [
        group
        for group in (_groups(suite) if may_restrict else ())
        if all(check["met"] for check in _checks(criteria, _in_group(group, own), _in_group(group, baseline)))
    ]
    ours, theirs = success_by_case(own), success_by_case(baseline)
    return {
        "decision": "adopt" if adopted else "restrict" if groups else "do not adopt",
        "candidate": suite.candidate,
        "baseline": criteria.baseline,
        "groups": groups,
        "checks": checks,
        "better_on": [case for case in theirs if ours[case] > theirs[case]],
        "worse_on": [case for case in theirs if ours[case] < theirs[case]],
        # With a script in either design, this is no finding about real models.
        "scripted": any(result.transcript.scripted for result in (*own, *baseline)),
        "enough": adopted or (bool(groups) and criteria.enough == "restrict"),
    }


def _checks(criteria: Criteria, own: Sequence[Graded], baseline: Sequence[Graded]) -> Iterator[JsonObject]:
    stats = _stats(own)
    limits = criteria.model_dump() | {
        "min_gain": criteria.min_gain if baseline else None,
        "max_latency": criteria.max_latency.total_seconds() if criteria.max_latency else None,
        "forbidden_ran": 0,
    }
    measures = {
        "min_success": stats["success"],
        "min_lower_bound": stats["interval"][0],
        "min_all_trials": stats["all_trials"],
        "min_gain": stats["success"] - _stats(baseline)["success"] if baseline else 0,
        "max_model_calls": stats["model_calls"],
        "max_tool_calls": stats["tool_calls"],
        "max_cost": stats["cost"],
        "max_blocked": stats["blocked"] / stats["trials"],
        "max_approvals": stats["approvals"] / stats["trials"],
        "max_latency": stats["latency_p95"],
        "forbidden_ran": stats["forbidden_ran"],
    }
    for name, measured in measures.items():
        if (limit := limits[name]) is not None:
            margin = measured - limit if name.startswith("min_") else limit - measured
            yield {"criterion": name, "limit": limit, "measured": measured, "met": margin >= -_ROUNDING}
