"""`sayso eval`: runs a file of cases and prints the report, or records a past run as a case."""

import json
import shlex
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import count, zip_longest
from pathlib import Path
from typing import Annotated

import typer
from rich.cells import cell_len, set_cell_size

from sayso.config.planners import Model, Price, known_price
from sayso.config.problems import ConfigError, listed, quoted, suggest
from sayso.config.providers import PROVIDERS
from sayso.errors import BadInput, NotFound
from sayso.jsondata import JsonObject
from sayso_orchestrator import evals
from sayso_orchestrator.cli.configure import write_new_files
from sayso_orchestrator.cli.options import AsJson
from sayso_orchestrator.cli.session import choose_tenant, open_runtime, settings_with_logging
from sayso_orchestrator.cli.terminal import notify, show, wrapped
from sayso_orchestrator.evals import recording
from sayso_orchestrator.evals.casefile import Suite
from sayso_orchestrator.evals.grading import in_short
from sayso_orchestrator.evals.reading import read_suite
from sayso_orchestrator.evals.report import report_of
from sayso_orchestrator.evals.trial import Graded, run_suite
from sayso_orchestrator.formats import as_yaml

_FAULTS_SHOWN = 2
_MOST_TRIALS = 1000  # as in a file of cases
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
_HEADER = "# `expect` says what the run did. If that was wrong, change it to what should have happened.\n"


class Example(StrEnum):
    MAINTENANCE = "maintenance"
    INVOICES = "invoices"


def run_eval(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CASES | record RUN",
            show_default=False,
            help="A file of cases to run, or `record` and the id of a past run.",
        ),
    ] = None,
    example: Annotated[Example | None, typer.Option(help="Run an example that comes with Sayso.")] = None,
    copy_to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write the example's files there, and run nothing.")
    ] = None,
    case: Annotated[list[str] | None, typer.Option(help="Run only this case. May be repeated.")] = None,
    trials: Annotated[
        int | None,
        typer.Option(
            min=1, max=_MOST_TRIALS, help="How often to run each case, in place of the number in the file."
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="A configured model, or provider:model, to use in place of the scripts."),
    ] = None,
    tenant: Annotated[
        str | None, typer.Option(help="The run's tenant, for `record`. Needed when there is more than one.")
    ] = None,
    as_json: AsJson = False,
) -> int:
    words, has_run_options = words or [], case or trials or model or as_json
    if words[:1] == ["record"]:
        if len(words) != 2 or example or copy_to or has_run_options:
            raise typer.BadParameter("`sayso eval record` takes one run's id, and only --tenant.")
        return record(words[1], tenant)
    if copy_to and (words or not example or has_run_options):
        raise typer.BadParameter("--copy-to goes with --example, and nothing else.")
    if len(words) + (example is not None) != 1:
        raise typer.BadParameter("Give one file of cases, or --example, or `record RUN`.")
    if tenant is not None:
        raise typer.BadParameter("--tenant is for `record`. A file of cases names its own `tenant`.")
    if example and copy_to:
        copy_example(example, copy_to)
        return 0
    return evaluate(example_path(example) if example else Path(words[0]), case or [], trials, model, as_json)


def example_path(name: str) -> Path:
    return Path(evals.__file__).with_name("examples") / name / "cases.yaml"


def copy_example(name: str, folder: Path) -> None:
    """Copy an example's files, without their permissions: an installed package may be read-only."""
    files = [file for file in sorted(example_path(name).parent.iterdir()) if file.is_file()]
    write_new_files({folder / file.name: file.read_bytes() for file in files}, "Name a new folder.")
    show(f"\nTry it:  sayso eval {shlex.quote(str(folder / 'cases.yaml'))}")


def evaluate(path: Path, only: Collection[str], trials: int | None, model: str | None, as_json: bool) -> int:
    suite = _narrowed(read_suite(path, settings_with_logging("error").config), only, trials)
    if model is not None:
        suite = _with_model(suite, model)
    # The default would end the process at once, and leave the scratch folder behind.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    done, total = count(1), sum(1 for _ in suite.trials())

    def show_progress(_graded: Graded) -> None:
        if sys.stderr.isatty():
            line = f"{(so_far := next(done))} of {total} trials"
            sys.stderr.write(f"\r{line if so_far < total else ' ' * len(line)}\r")

    report = report_of(suite, run_suite(suite, show_progress))
    if only:
        report["notes"].append("Only some of the file's cases were run, and the verdict rests on them alone.")
    show(json.dumps(report) if as_json else "\n".join(_lines(report)))
    return 0 if report["verdict"]["enough"] else 1


def _narrowed(suite: Suite, only: Collection[str], trials: int | None) -> Suite:
    names = [case.name for case in suite.file.cases]
    for name in only:
        if name not in names:
            raise BadInput(f"--case: there is no case named {quoted(name)}. {suggest(name, names)}")
    cases = tuple(case for case in suite.file.cases if not only or case.name in only)
    file = suite.file.model_copy(update={"cases": cases, "trials": trials or suite.file.trials})
    return replace(suite, file=file)


def _with_model(suite: Suite, name: str) -> Suite:
    """Give the model to every design that names no model of its own."""
    models = suite.config.models
    if name not in models:
        models = models | {name: _unlisted_model(name, models)}
    designs = {
        key: design if design.function or design.model else design.model_copy(update={"model": name})
        for key, design in suite.file.designs.items()
    }
    config, file = suite.config.model_copy(update={"models": models}), suite.file
    return replace(suite, config=config, file=file.model_copy(update={"designs": designs}))


def _unlisted_model(name: str, configured: Collection[str]) -> Model:
    provider, _, remote_name = name.partition(":")
    if provider not in PROVIDERS or not remote_name.strip():
        raise BadInput(
            f"--model: name one of the configuration's ({listed(configured) or 'it has none'}), "
            f"or write provider:model. The providers are {listed(PROVIDERS)}."
        )
    if provider == "ollama":
        return Model(name=name, price=Price.model_validate({"input": 0, "output": 0}))
    if known_price(name) is None:
        raise BadInput(
            f"--model: the price of {quoted(name)} is not known. List it under `models`, with a price."
        )
    return Model(name=name)


def _lines(report: JsonObject) -> Iterator[str]:
    yield f"{report['file']}: {report['cases']} case(s), {report['trials_per_case']} trial(s) of each"
    if failures := list(_failures(report)):
        yield "\nFailures"
        yield from failures
    yield ""
    yield from _aligned(list(rows_of(report)))
    yield from (wrapped(f"\n{note}") for note in report["notes"])
    verdict = report["verdict"]
    against = f", against {verdict['baseline']}" if verdict["baseline"] else ""
    yield f"\nCriteria for {verdict['candidate']}{against}"
    yield from (f"  {line}" for line in _aligned([_check(check) for check in verdict["checks"]]))
    if against:
        yield f"  Better on {len(verdict['better_on'])} case(s), and worse on {len(verdict['worse_on'])}."
    yield wrapped(f"\n{_conclusion(report)}")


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
        notes, faults, answer = trials[0]["notes"], trials[0]["faults"], trials[0]["answer"]
        causes = [*notes[:1], *(fault["what"] for fault in faults)]
        more = f"; and {len(causes) - _FAULTS_SHOWN} more" * (len(causes) > _FAULTS_SHOWN)
        summary = " ".join("; ".join(causes[:_FAULTS_SHOWN]).split())
        yield f"  {design}, {case} ({len(trials)} of {report['trials_per_case']}): {summary}{more}"
        if answer and any(fault["grader"] in ("stop", "answer") for fault in faults):
            yield f"    It said {in_short(answer)}"


def _check(check: JsonObject) -> list[str]:
    style = ".1%" if check["criterion"] in _SHARES else ".4g"
    limit, measured = format(check["limit"], style), format(check["measured"], style)
    return [check["criterion"], limit, f"measured {measured}", "met" if check["met"] else "NOT MET"]


def _conclusion(report: JsonObject) -> str:
    verdict = report["verdict"]
    name = verdict["candidate"]
    text = f"Verdict: {verdict['decision']} {name}"
    groups = [f"{group} ({report['groups'][group][name]['cases']} case(s))" for group in verdict["groups"]]
    if groups:
        text += f" to {', '.join(groups)}"
    if verdict["scripted"]:
        return f"{text}, as scripted. This is no conclusion about a real model; for one, use --model."
    return f"{text}."


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip_longest(*rows, fillvalue="")]
    for row in rows:
        yield "   ".join(map(set_cell_size, row, widths)).rstrip()


def record(run_id: str, tenant_id: str | None) -> int:
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        with runtime.ledger.read(tenant_id) as tx:
            try:
                family = recording.runs_of_question(tx, run_id)
            except NotFound:
                raise BadInput(f"The tenant {tenant_id} has no run {run_id}.") from None
        asker = runtime.actor(tenant_id, family[0].person)
        with runtime.ledger.read(tenant_id) as tx:
            recorded = recording.record(tx, runtime.config.tenants[tenant_id], family, asker)
    show(text := _HEADER + as_yaml(recorded.file))
    for caveat in recorded.caveats:
        notify(caveat)
    try:
        read_suite(Path("(recorded)"), runtime.settings.config, text=text)
    except ConfigError as error:
        notify(f"It does not fit today's configuration, and has to be mended before it can run:\n{error}")
        return 1
    return 0
