"""`sayso eval`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sayso_orchestrator.cli.commands.options import AsJson

_MOST_TRIALS = 1000  # as in a file; importing its model here would slow every command


class Example(StrEnum):
    MAINTENANCE = "maintenance"
    INVOICES = "invoices"


def evaluate(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="CASES | record RUN", show_default=False)
    ] = None,
    example: Annotated[Example | None, typer.Option(help="Run a shipped file of cases.")] = None,
    copy_to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write the example's files there, and run nothing.")
    ] = None,
    case: Annotated[list[str] | None, typer.Option(help="Run only this case. It may be repeated.")] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, max=_MOST_TRIALS, help="In place of the file's.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="Use this model and not the scripts: a configured one, or provider:model."),
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="For `record`, when there is more than one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare designs on a file of cases, or record a past run as one. No real system is called."""
    words = words or []
    if words[:1] == ["record"]:
        if len(words) != 2 or example or copy_to or case or trials or model or as_json:
            raise typer.BadParameter("`sayso eval record` takes one run's id, and only --tenant.")
        from sayso_orchestrator.cli import eval_record

        raise typer.Exit(eval_record.record(words[1], tenant))
    if copy_to and (words or not example or case or trials or model or as_json):
        raise typer.BadParameter("--copy-to goes with --example, and nothing else.")
    if len(words) + (example is not None) != 1:
        raise typer.BadParameter("Give one file of cases, or --example, or `record RUN`.")
    if tenant is not None:
        raise typer.BadParameter("--tenant is for `record`. A file of cases names its own `tenant`.")
    from sayso_orchestrator.cli import eval_run

    if example and copy_to:
        eval_run.copy_example(example, copy_to)
        return
    path = eval_run.example_path(example) if example else Path(words[0])
    raise typer.Exit(eval_run.evaluate(path, case or [], trials, model, as_json))
