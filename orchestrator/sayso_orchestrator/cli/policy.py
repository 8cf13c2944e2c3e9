"""`sayso policy`: the group of commands that try calls against the policy."""

import typer

from sayso_orchestrator.cli import policy_explain, policy_history, policy_test

app = typer.Typer()
app.command("explain")(policy_explain.explain)
app.command("test")(policy_test.run_cases)
app.command("replay")(policy_history.show_changes)
app.command("suggest")(policy_history.suggest)
