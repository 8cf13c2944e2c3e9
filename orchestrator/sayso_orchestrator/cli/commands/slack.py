"""`sayso slack`."""

from typing import Annotated

import typer

from sayso_orchestrator.cli.commands.options import config_path, group

app = group("Set up the Slack app, and test it.")


@app.command("manifest")
def print_slack_manifest(
    socket_mode: Annotated[bool, typer.Option("--socket-mode", help="Sayso connects out to Slack.")] = False,
    url: Annotated[str | None, typer.Option(help="Slack calls Sayso at this HTTPS address.")] = None,
) -> None:
    """Print a manifest from which Slack creates the app."""
    from sayso_orchestrator.cli import slack_manifest

    slack_manifest.print_manifest(socket_mode, url)


@app.command("check")
def check_slack() -> None:
    """Test the tokens, scopes, channels and user groups against Slack."""
    from sayso_orchestrator.cli import slack_check

    raise typer.Exit(slack_check.check(config_path()))
