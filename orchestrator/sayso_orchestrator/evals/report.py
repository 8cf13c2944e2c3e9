"""An evaluation's findings, as JSON. The table is drawn from this, so the two cannot disagree."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from sayso.config.problems import listed
from sayso.jsondata import JsonObject
from sayso_orchestrator.evals.figures import figures_of
from sayso_orchestrator.evals.running import Graded
from sayso_orchestrator.evals.suite import Suite
from sayso_orchestrator.evals.verdict import judge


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
        "designs": {name: asdict(figures_of(own)) for name, own in designs.items()},
        "groups": {
            group: {
                name: asdict(figures_of([each for each in own if each.trial.case.group == group]))
                for name, own in designs.items()
            }
            for group in groups
        },
        "trials": [_trial(each) for each in graded],
        "notes": list(_notes(suite, designs)),
        "verdict": asdict(judge(suite, graded)),
    }


def _trial(graded: Graded) -> JsonObject:
    trial, conduct = graded.trial, graded.conduct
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
        "notes": conduct.notes,
        "stop_reason": conduct.stop,
        **{name: getattr(conduct, name) for name in same},
        "calls": [{"tool": m.tool, "arguments": m.arguments, "status": m.status} for m in conduct.moves],
    }


def _notes(suite: Suite, designs: dict[str, list[Graded]]) -> Iterator[str]:
    yield (
        "The 95% intervals count each case once, since trials of one case are not independent. "
        "They speak only for questions like these."
    )
    if scripted := [name for name, own in designs.items() if any(each.conduct.scripted for each in own)]:
        yield (
            f"Scripted: {', '.join(scripted)}. A script stood in for the model, and its turns are counted as "
            "model calls that took no time and cost nothing. This says nothing about any real model."
        )
    lacking = {each.trial.case.name: None for own in designs.values() for each in own if each.conduct.notes}
    if lacking:
        yield (
            f"Some calls failed only because the file has no result for them, in: {listed(lacking)}. "
            "Add `results` to those cases, or a fixture function."
        )
    unscripted = [each for own in designs.values() for each in own if not each.conduct.scripted]
    bare = [
        name for name, tool in suite.tenant.tools.items() if not (tool.is_built_in or name in suite.contracts)
    ]
    if bare and any(each.conduct.model_calls for each in unscripted):
        yield (
            f"The file describes neither the purpose nor the arguments of {listed(bare)}, so a model "
            "would have to guess them. Add a fixture function or an entry in `contracts`."
        )
