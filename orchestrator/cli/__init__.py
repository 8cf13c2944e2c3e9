"""The `sayso` command."""

import gc
import sys

from orchestrator.cli.commands.approvals import app as approvals_app
from orchestrator.cli.commands.audit import app as audit_app
from orchestrator.cli.commands.eval import evaluate
from orchestrator.cli.commands.facts import app as facts_app
from orchestrator.cli.commands.policy import app as policy_app
from orchestrator.cli.commands.slack import app as slack_app
from orchestrator.cli.commands.token import app as token_app
from orchestrator.cli.commands.tools import app as tools_app
from orchestrator.cli.commands.top_level import app
from sayso.errors import BadInput, SaysoError, SetupError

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
        from orchestrator.cli.terminal import remark

        remark(str(error))
        sys.exit(2 if isinstance(error, SetupError | BadInput) else 1)
