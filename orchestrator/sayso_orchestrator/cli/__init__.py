"""The `sayso` command."""

import gc
import sys

from sayso.errors import BadInput, SaysoError, SetupError
from sayso_orchestrator.cli import command_groups
from sayso_orchestrator.cli.commands import app

app.add_typer(command_groups.token_app, name="token")
app.add_typer(command_groups.approvals_app, name="approvals")
app.add_typer(command_groups.tools_app, name="tools")
app.add_typer(command_groups.policy_app, name="policy")
app.add_typer(command_groups.facts_app, name="facts")
app.add_typer(command_groups.audit_app, name="audit")
app.add_typer(command_groups.slack_app, name="slack")


def main() -> None:
    # Imports make many objects and little garbage, so collecting at the usual pace slows every start.
    gc.set_threshold(20_000)
    try:
        app()
    except SaysoError as error:
        from sayso_orchestrator.cli.terminal import notify

        notify(str(error))
        sys.exit(2 if isinstance(error, SetupError | BadInput) else 1)
