"""`sayso eval CASES`."""

import json
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Collection
from dataclasses import replace
from itertools import count
from pathlib import Path

from sayso.config.checks import PROVIDERS
from sayso.config.planners import Model, Price
from sayso.config.problems import listed, quoted, suggest
from sayso.errors import BadInput, SetupError
from sayso.prices import known_price
from sayso.redaction import configure_logging
from sayso.settings import read_settings
from sayso_orchestrator import evals
from sayso_orchestrator.cli.eval_table import lines_of
from sayso_orchestrator.cli.terminal import show, wrapped
from sayso_orchestrator.evals.casefile import Suite
from sayso_orchestrator.evals.reading import read_suite
from sayso_orchestrator.evals.report import report_of
from sayso_orchestrator.evals.trial import Graded, run_suite


def example_path(name: str) -> Path:
    return Path(evals.__file__).with_name("examples") / name / "cases.yaml"


def copy_example(name: str, folder: Path) -> None:
    """The package's own permissions are not copied, as an installed one may be read-only."""
    files = [file for file in sorted(example_path(name).parent.iterdir()) if file.is_file()]
    try:
        if taken := [str(folder / file.name) for file in files if os.path.lexists(folder / file.name)]:
            raise SetupError(
                f"Nothing was written, so as not to overwrite {', '.join(taken)}. Name a new folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            show(f"Wrote {shutil.copyfile(file, folder / file.name)}")
    except OSError as error:
        raise SetupError(f"Cannot write {error.filename or folder}: {error.strerror}.") from None
    show(f"\nTry it:  sayso eval {shlex.quote(str(folder / 'cases.yaml'))}")


def evaluate(path: Path, only: Collection[str], trials: int | None, model: str | None, as_json: bool) -> int:
    settings = read_settings()
    configure_logging(settings.log_level or "error")
    suite = _narrowed(read_suite(path, settings.config), only, trials)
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
    if as_json:
        show(json.dumps(report))
    else:
        for line, is_prose in lines_of(report):
            show(wrapped(line) if is_prose else line)
    return 0 if report["verdict"]["enough"] else 1


def _narrowed(suite: Suite, only: Collection[str], trials: int | None) -> Suite:
    names = [case.name for case in suite.file.cases]
    for name in only:
        if name not in names:
            raise BadInput(f"--case: there is no case named {quoted(name)}. {suggest(name, names)}")
    cases = tuple(case for case in suite.file.cases if not only or case.name in only)
    return replace(
        suite, file=suite.file.model_copy(update={"cases": cases, "trials": trials or suite.file.trials})
    )


def _with_model(suite: Suite, name: str) -> Suite:
    """For every design that names no model of its own."""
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
