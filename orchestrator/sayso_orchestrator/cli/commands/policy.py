"""`sayso policy`."""

from pathlib import Path
from typing import Annotated

import typer

from sayso_orchestrator.cli.commands.options import AsJson, Tenant, group

app = group("Try calls against the policy, without running them.")


@app.command("explain")
def explain_policy(
    tool: Annotated[str, typer.Argument(metavar="TOOL")],
    arguments: Annotated[str, typer.Argument(metavar="ARGUMENTS_JSON")] = "{}",
    tenant: Tenant = None,
    person: Annotated[
        str | None, typer.Option(help="Who asks. By default, the tenant's first person.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(help="An agent or workflow. By default, the first that lists the tool.")
    ] = None,
    question: Annotated[str, typer.Option(help="The question, for hooks that read it.")] = "",
    as_json: AsJson = False,
) -> None:
    """Give the verdict on one call, and why. Nothing is written."""
    from sayso_orchestrator.cli import policy_explain

    policy_explain.explain(tool, arguments, tenant, person, agent, question, as_json)


@app.command("test")
def check_policy_cases(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Check a YAML file of expected verdicts. It needs no database."""
    from sayso_orchestrator.cli import policy_test

    raise typer.Exit(policy_test.run_cases(file))


@app.command("replay")
def replay_policy(
    candidate: Annotated[Path, typer.Argument(metavar="CANDIDATE", help="A whole configuration file.")],
    tenant: Tenant = None,
    since: Annotated[str, typer.Option(help="How far back to look.")] = "30d",
    as_json: AsJson = False,
) -> None:
    """Show each past verdict that another configuration would change. Nothing is written."""
    from sayso_orchestrator.cli import policy_replay

    policy_replay.show_changes(candidate, tenant, since, as_json)


@app.command("suggest")
def suggest_policy(
    tenant: Tenant = None,
    since: Annotated[str, typer.Option(help="How far back to look.")] = "30d",
    min_sample: Annotated[int, typer.Option(min=1, help="The fewest approvals behind a rule.")] = 20,
) -> None:
    """Print a diff with allow rules for asks that were always approved. The file is not changed."""
    from sayso_orchestrator.cli import policy_suggest

    policy_suggest.suggest(tenant, since, min_sample)
