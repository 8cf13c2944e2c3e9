"""`sayso tools`."""

from typing import Annotated

import typer

from sayso_orchestrator.cli.commands.options import Tenant, group

app = group("Discover a source's tools, and accept changes to them.")


@app.command("discover")
def discover_tools(
    source: Annotated[str | None, typer.Argument(help="Without it, every source.")] = None,
    tenant: Tenant = None,
) -> None:
    """Print a source's tools as configuration to paste and review."""
    from sayso_orchestrator.cli import tools_discover

    raise typer.Exit(tools_discover.discover(source, tenant))


@app.command("list")
def list_tools(tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None) -> None:
    """Show whether each tool is pinned, not seen yet or withheld, or what its problem is."""
    from sayso_orchestrator.cli import tools

    tools.show_all(tenant)


@app.command("accept")
def accept_tools(
    tool: Annotated[str | None, typer.Argument(help="Without it, every tool that has changed.")] = None,
    tenant: Tenant = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask. Needed without a terminal.")] = False,
) -> None:
    """Show how a tool's description or schema has changed, and pin the new version."""
    from sayso_orchestrator.cli import tools

    raise typer.Exit(tools.accept(tool, tenant, yes))
