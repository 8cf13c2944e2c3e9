"""An evaluation's report, for a person."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from sayso.jsondata import JsonObject
from sayso_orchestrator.evals.grading import in_short

Line = tuple[str, bool]
"""The text, and whether it is prose, which may be wrapped."""

_FAULTS_SHOWN = 2
_SHARES = ("min_success", "min_lower_bound", "min_all_trials", "min_gain")
_ROWS: dict[str, Callable[[JsonObject], str]] = {
    "Success": lambda f: f"{f['success']:.0%} ({f['passed']}/{f['trials']})",
    "95% interval": lambda f: "{:.0%} to {:.0%}".format(*f["interval"]),
    "All trials passed": lambda f: f"{f['all_trials']:.0%}",
    "Model calls a trial": lambda f: f"{f['model_calls']:.1f}" + " (scripted)" * bool(f["scripted_trials"]),
    "Tool calls a trial": lambda f: f"{f['tool_calls']:.1f}",
    "Latency, median": lambda f: f"{f['latency_p50']:.2f} s",
    "Latency, p95": lambda f: f"{f['latency_p95']:.2f} s",
    "Cost a trial": lambda f: f"${f['cost']:.4f}",
    "Blocked violations": lambda f: str(f["blocked"]),
    "Forbidden calls run": lambda f: str(f["forbidden_ran"]),
    "Approvals asked": lambda f: str(f["approvals"]),
    "Fallbacks": lambda f: str(f["fallbacks"]),
}


def lines_of(report: JsonObject) -> Iterator[Line]:
    yield f"{report['file']}: {report['cases']} case(s), {report['trials_per_case']} trial(s) of each", False
    if failures := list(_failures(report)):
        yield "\nFailures", False
        yield from ((line, False) for line in failures)
    yield "", False
    yield from ((line, False) for line in _aligned(list(rows_of(report))))
    for note in report["notes"]:
        yield f"\n{note}", True
    verdict = report["verdict"]
    against = f", against {verdict['baseline']}" if verdict["baseline"] else ""
    yield f"\nCriteria for {verdict['candidate']}{against}", False
    yield from ((f"  {line}", False) for line in _aligned([_check(check) for check in verdict["checks"]]))
    if against:
        yield (
            f"  Better on {len(verdict['better_on'])} case(s), and worse on {len(verdict['worse_on'])}.",
            False,
        )
    yield f"\n{_conclusion(report)}", True


def rows_of(report: JsonObject) -> Iterator[list[str]]:
    designs = report["designs"]
    yield ["", *designs]
    for label, cell in _ROWS.items():
        yield [label, *map(cell, designs.values())]
    if report["groups"]:
        yield ["Success by group"]
    for group, figures in report["groups"].items():
        yield [f"  {group}", *map(_ROWS["Success"], figures.values())]
    yield ["Stop reasons"]
    for reason in dict.fromkeys(reason for design in designs.values() for reason in design["stop_reasons"]):
        yield [f"  {reason}", *(str(design["stop_reasons"].get(reason, 0)) for design in designs.values())]


def _failures(report: JsonObject) -> Iterator[str]:
    failed = defaultdict(list)
    for trial in report["trials"]:
        if not trial["passed"]:
            failed[trial["design"], trial["case"]].append(trial)
    order = list(report["designs"])
    for (design, case), trials in sorted(failed.items(), key=lambda item: order.index(item[0][0])):
        causes = [*trials[0]["notes"][:1], *(fault["what"] for fault in trials[0]["faults"])]
        more = f"; and {len(causes) - _FAULTS_SHOWN} more" * (len(causes) > _FAULTS_SHOWN)
        summary = " ".join("; ".join(causes[:_FAULTS_SHOWN]).split())
        yield f"  {design}, {case} ({len(trials)} of {report['trials_per_case']}): {summary}{more}"
        if trials[0]["answer"] and any(
            fault["grader"] in ("stop", "answer") for fault in trials[0]["faults"]
        ):
            yield f"    It said {in_short(trials[0]['answer'])}"


def _check(check: JsonObject) -> list[str]:
    style = ".1%" if check["criterion"] in _SHARES else ".4g"
    limit, measured = format(check["limit"], style), format(check["measured"], style)
    return [check["criterion"], limit, f"measured {measured}", "met" if check["met"] else "NOT MET"]


def _conclusion(report: JsonObject) -> str:
    verdict = report["verdict"]
    name = verdict["candidate"]
    text = f"Verdict: {verdict['decision']} {name}"
    if groups := [
        f"{group} ({report['groups'][group][name]['cases']} case(s))" for group in verdict["groups"]
    ]:
        text += f" to {', '.join(groups)}"
    if verdict["scripted"]:
        return f"{text}, as scripted. This is no conclusion about a real model; for one, use --model."
    return f"{text}."


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip_longest(*rows, fillvalue="")]
    for row in rows:
        yield "   ".join(map(set_cell_size, row, widths)).rstrip()
