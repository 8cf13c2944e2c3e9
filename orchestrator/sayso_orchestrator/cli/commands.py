"""Declares the top-level commands, and the options that all commands share.

Each command imports its implementation when it runs, which keeps `--help` quick.
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

_MOST_TRIALS = 1000  # as in a file; importing its model here would slow every command


def group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


Tenant = Annotated[str | None, typer.Option(help="Needed when there is more than one.")]
Person = Annotated[str | None, typer.Option(help="Needed when there is more than one.")]
Asker = Annotated[str | None, typer.Option(help="Who asks. By default, the tenant's first person.")]
OneTool = Annotated[str | None, typer.Option(help="Without it, the whole tenant.")]
EveryTenant = Annotated[bool, typer.Option("--all", help="Every tenant, as after restoring a backup.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class QueueName(StrEnum):
    STEPS = "steps"
    TOOLS = "tools"


class ServiceName(StrEnum):
    APPROVALS = "approvals"
    MEMORY = "memory"


def config_path() -> Path:
    from sayso.settings import read_settings

    return read_settings().config


app = group("Let an LLM agent work on your systems, under budgets, policy and approvals.")


@app.command()
def demo(
    model: Annotated[
        str | None, typer.Option(help="provider:model, for questions that no workflow takes.")
    ] = None,
    tenant: Annotated[str, typer.Option(help="shopping-a or shopping-b.")] = "shopping-a",
) -> None:
    """Run the sample site. It needs no key and no network."""
    from sayso_orchestrator.cli.demo import run_demo

    raise typer.Exit(run_demo(model, tenant))


@app.command()
def init() -> None:
    """Write a starter configuration."""
    from sayso_orchestrator.cli import configure

    configure.init(config_path())


@app.command()
def check(
    sources: Annotated[bool, typer.Option(help="Start each source, and check its tools.")] = True,
) -> None:
    """Validate the configuration, the code that it names, and its sources' tools."""
    from sayso.redaction import configure_logging
    from sayso_orchestrator.cli import configure

    configure_logging("warning")
    configure.check(config_path(), with_sources=sources)


@app.command()
def schema() -> None:
    """Print the configuration's JSON Schema."""
    from sayso_orchestrator.cli import configure

    configure.print_schema()


@app.command()
def ask(
    text: Annotated[str, typer.Argument(help="The question.")],
    tenant: Tenant = None,
    person: Asker = None,
    thread: Annotated[str | None, typer.Option(help="Any name. A run sees your earlier ones in it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Ask one question, and watch its run."""
    from sayso_orchestrator.cli.ask import ask_and_show

    raise typer.Exit(ask_and_show(text, tenant, person, thread, as_json))


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    only: Annotated[ServiceName | None, typer.Option(help="One service's routes, with no Slack.")] = None,
) -> None:
    """Serve the API, the console and Slack. With no broker URL, run the workers too."""
    from sayso_orchestrator.cli import processes

    processes.serve(host, port, only)


@app.command()
def console(tenant: Tenant = None, person: Person = None) -> None:
    """Print a link that signs one person in to the console, once."""
    from sayso_orchestrator.cli.access import print_link

    print_link(tenant, person)


@app.command()
def worker(
    queue: Annotated[list[QueueName] | None, typer.Option(help="Both by default.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="Tasks at once; 512 by default.")] = None,
) -> None:
    """Run a Celery worker."""
    from sayso_orchestrator.cli import processes

    raise typer.Exit(processes.work(queue or list(QueueName), threads))


@app.command()
def migrate() -> None:
    """Upgrade the database's schema."""
    from sayso_orchestrator.cli import processes

    processes.migrate()


@app.command()
def pause(tenant: Tenant = None, tool: OneTool = None, every: EveryTenant = False) -> None:
    """Hold a tenant's work, or one tool's calls. Nothing is lost."""
    from sayso_orchestrator.cli import switches

    switches.switch_pause(tenant, tool, every=every, paused=True)


@app.command()
def resume(tenant: Tenant = None, tool: OneTool = None, every: EveryTenant = False) -> None:
    """Lift a pause."""
    from sayso_orchestrator.cli import switches

    switches.switch_pause(tenant, tool, every=every, paused=False)


@app.command()
def fallback(
    agent: Annotated[str | None, typer.Argument(help="Without it, only show how things stand.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Bring the agent back.")] = False,
    tenant: Tenant = None,
) -> None:
    """Switch an agent to its fallback workflow."""
    from sayso_orchestrator.cli import switches

    switches.switch_fallback(tenant, agent, switched=not off)


class Example(StrEnum):
    MAINTENANCE = "maintenance"
    INVOICES = "invoices"


@app.command("eval")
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
        from sayso_orchestrator.cli import evaluation

        raise typer.Exit(evaluation.record(words[1], tenant))
    if copy_to and (words or not example or case or trials or model or as_json):
        raise typer.BadParameter("--copy-to goes with --example, and nothing else.")
    if len(words) + (example is not None) != 1:
        raise typer.BadParameter("Give one file of cases, or --example, or `record RUN`.")
    if tenant is not None:
        raise typer.BadParameter("--tenant is for `record`. A file of cases names its own `tenant`.")
    from sayso_orchestrator.cli import evaluation

    if example and copy_to:
        evaluation.copy_example(example, copy_to)
        return
    path = evaluation.example_path(example) if example else Path(words[0])
    raise typer.Exit(evaluation.evaluate(path, case or [], trials, model, as_json))
