"""The `sayso` command."""

import gc
import sys

from sayso.errors import BadInput, SaysoError, SetupError
from sayso_orchestrator.cli.commands.approvals import app as approvals_app
from sayso_orchestrator.cli.commands.audit import app as audit_app
from sayso_orchestrator.cli.commands.eval import evaluate
from sayso_orchestrator.cli.commands.facts import app as facts_app
from sayso_orchestrator.cli.commands.policy import app as policy_app
from sayso_orchestrator.cli.commands.slack import app as slack_app
from sayso_orchestrator.cli.commands.token import app as token_app
from sayso_orchestrator.cli.commands.tools import app as tools_app
from sayso_orchestrator.cli.commands.top_level import app

app.command("eval")(evaluate)
app.add_typer(token_app, name="token")
app.add_typer(approvals_app, name="approvals")
app.add_typer(tools_app, name="tools")
app.add_typer(policy_app, name="policy")
app.add_typer(facts_app, name="facts")
app.add_typer(audit_app, name="audit")
app.add_typer(slack_app, name="slack")


def main() -> None:
    # Imports make many objects and little garbage, so collecting at the usual pace slows every start.
    gc.set_threshold(20_000)
    try:
        app()
    except SaysoError as error:
        from sayso_orchestrator.cli.terminal import remark

        remark(str(error))
        sys.exit(2 if isinstance(error, SetupError | BadInput) else 1)
