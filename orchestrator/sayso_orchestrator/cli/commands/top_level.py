"""The commands that belong to no group."""

from typing import Annotated

import typer

from sayso_orchestrator.cli.commands.options import (
    AsJson,
    EveryTenant,
    OneTool,
    Person,
    QueueName,
    ServiceName,
    Tenant,
    config_path,
    group,
)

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
    person: Annotated[
        str | None, typer.Option(help="Who asks. By default, the tenant's first person.")
    ] = None,
    thread: Annotated[str | None, typer.Option(help="Any name. A run sees your earlier ones in it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Ask one question, and watch its run."""
    from sayso_orchestrator.cli import asking

    raise typer.Exit(asking.ask(text, tenant, person, thread, as_json))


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
    from sayso_orchestrator.cli.console import print_link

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
    from sayso_orchestrator.cli import pausing

    pausing.switch(tenant, tool, every=every, paused=True)


@app.command()
def resume(tenant: Tenant = None, tool: OneTool = None, every: EveryTenant = False) -> None:
    """Lift a pause."""
    from sayso_orchestrator.cli import pausing

    pausing.switch(tenant, tool, every=every, paused=False)


@app.command()
def fallback(
    agent: Annotated[str | None, typer.Argument(help="Without it, only show how things stand.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Bring the agent back.")] = False,
    tenant: Tenant = None,
) -> None:
    """Switch an agent to its fallback workflow."""
    from sayso_orchestrator.cli import fallbacks

    fallbacks.switch(tenant, agent, switched=not off)
