"""The `sayso` command.

This file only declares the commands. Each imports its work when it runs, which keeps `--help` quick.
"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from memory_service.files.options import DateOrder, DecimalMark, Format, Options
from sayso.errors import BadInput, SaysoError, SetupError


def _group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = _group("Let an LLM agent work on your systems, under budgets, policy and approvals.")
token_app = _group("Create, list and revoke API tokens.")
approvals_app = _group("List approvals, and decide on them.")
policy_app = _group("Try calls against the policy, without running them.")
slack_app = _group("Set up the Slack app, and test it.")
app.add_typer(slack_app, name="slack")
tools_app = _group("Discover a source's tools, and accept changes to them.")
app.add_typer(tools_app, name="tools")
facts_app = _group("Look after the facts in memory.")
app.add_typer(token_app, name="token")
app.add_typer(approvals_app, name="approvals")
app.add_typer(policy_app, name="policy")
app.add_typer(facts_app, name="facts")

Tenant = Annotated[str | None, typer.Option(help="Needed when there is more than one.")]
Person = Annotated[str | None, typer.Option(help="Needed when there is more than one.")]
OneTool = Annotated[str | None, typer.Option(help="Without it, the whole tenant.")]
WithRolesOf = Annotated[str | None, typer.Option(help="Read with their roles. By default, with none.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Confirmed = Annotated[bool, typer.Option("--confirmed", help="When asked to: you have read the call again.")]
Digest = Annotated[
    str | None, typer.Option(help="The digest that you read. Without it, you are shown the call.")
]


class QueueName(StrEnum):
    STEPS = "steps"
    TOOLS = "tools"


@app.command()
def demo(
    model: Annotated[
        str | None, typer.Option(help="provider:model, for questions that no workflow takes.")
    ] = None,
    tenant: Annotated[str, typer.Option(help="shopping-a or shopping-b.")] = "shopping-a",
) -> None:
    """Run the sample site. It needs no key and no network."""
    from orchestrator.cli.demo import run_demo

    raise typer.Exit(run_demo(model, tenant))


@app.command()
def init() -> None:
    """Write a starter configuration."""
    from orchestrator.cli import configure

    configure.init(_config_path())


@app.command()
def check(
    sources: Annotated[bool, typer.Option(help="Start each source, and check its tools.")] = True,
) -> None:
    """Validate the configuration, the code that it names, and its sources' tools."""
    from orchestrator.cli import configure
    from sayso.logs import configure_logging

    configure_logging("warning")
    configure.check(_config_path(), with_sources=sources)


@app.command()
def schema() -> None:
    """Print the configuration's JSON Schema."""
    from orchestrator.cli import configure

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
    from orchestrator.cli import asking

    raise typer.Exit(asking.ask(text, tenant, person, thread, as_json))


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Serve HTTP and Slack. With no broker URL, run the workers too."""
    from orchestrator.cli import processes

    processes.serve(host, port)


@app.command()
def worker(
    queue: Annotated[list[QueueName] | None, typer.Option(help="Both by default.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="Tasks at once; 512 by default.")] = None,
) -> None:
    """Run a Celery worker."""
    from orchestrator.cli import processes

    raise typer.Exit(processes.work(queue or list(QueueName), threads))


@app.command()
def migrate() -> None:
    """Upgrade the database's schema."""
    from orchestrator.cli import processes

    processes.migrate()


@app.command()
def pause(tenant: Tenant = None, tool: OneTool = None) -> None:
    """Hold a tenant's work, or one tool's calls. Nothing is lost."""
    from orchestrator.cli import pausing

    pausing.switch(tenant, tool, paused=True)


@app.command()
def resume(tenant: Tenant = None, tool: OneTool = None) -> None:
    """Lift a pause."""
    from orchestrator.cli import pausing

    pausing.switch(tenant, tool, paused=False)


@tools_app.command("discover")
def discover_tools(
    source: Annotated[str | None, typer.Argument(help="Without it, every source.")] = None,
    tenant: Tenant = None,
) -> None:
    """Print a source's tools as configuration to paste and review."""
    from orchestrator.cli import tools_discover

    raise typer.Exit(tools_discover.discover(source, tenant))


@tools_app.command("list")
def list_tools(tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None) -> None:
    """Show whether each tool is pinned, not seen yet or withheld, or what its problem is."""
    from orchestrator.cli import tools

    tools.show_all(tenant)


@tools_app.command("accept")
def accept_tools(
    tool: Annotated[str | None, typer.Argument(help="Without it, every tool that has changed.")] = None,
    tenant: Tenant = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask. Needed without a terminal.")] = False,
) -> None:
    """Show how a tool's description or schema has changed, and pin the new version."""
    from orchestrator.cli import tools

    raise typer.Exit(tools.accept(tool, tenant, yes))


@token_app.command("create")
def create_token(tenant: Tenant = None, person: Person = None) -> None:
    """Print a new token. It is stored hashed, so it cannot be shown again."""
    from orchestrator.cli import tokens

    tokens.create(tenant, person)


@token_app.command("list")
def list_tokens(tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None) -> None:
    """List tokens by id."""
    from orchestrator.cli import tokens

    tokens.show(tenant)


@token_app.command("revoke")
def revoke_token(token_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Stop a token from working, at once."""
    from orchestrator.cli import tokens

    tokens.revoke(token_id)


@approvals_app.command("list")
def list_approvals(tenant: Tenant = None, person: Person = None, as_json: AsJson = False) -> None:
    """Show the pending approvals that a person may read."""
    from orchestrator.cli import approving

    approving.show_pending(tenant, person, as_json)


@approvals_app.command("show")
def show_approval(
    approval_id: Annotated[str, typer.Argument(metavar="ID")],
    tenant: Tenant = None,
    person: Person = None,
    as_json: AsJson = False,
) -> None:
    """Show one approval in full, open or closed."""
    from orchestrator.cli import approving

    approving.show_one(approval_id, tenant, person, as_json)


@approvals_app.command()
def approve(
    approval_id: Annotated[str, typer.Argument(metavar="ID")],
    tenant: Tenant = None,
    person: Person = None,
    digest: Digest = None,
    confirmed: Confirmed = False,
) -> None:
    """Approve a call."""
    from orchestrator.cli import approving

    approving.give_verdict("approve", approval_id, tenant, person, digest, confirmed=confirmed)


@approvals_app.command()
def reject(
    approval_id: Annotated[str, typer.Argument(metavar="ID")],
    tenant: Tenant = None,
    person: Person = None,
    digest: Digest = None,
    reason: Annotated[str | None, typer.Option(help="The planner is told it.")] = None,
) -> None:
    """Reject a call."""
    from orchestrator.cli import approving

    approving.give_verdict("reject", approval_id, tenant, person, digest, reason=reason)


@approvals_app.command()
def edit(
    approval_id: Annotated[str, typer.Argument(metavar="ID")],
    tenant: Tenant = None,
    person: Person = None,
    digest: Digest = None,
    arguments: Annotated[str | None, typer.Option(help="All of the new arguments, as JSON.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=JSON", help="Change one. May be repeated.")
    ] = None,
    confirmed: Confirmed = False,
) -> None:
    """Change a call's arguments, and approve it so."""
    from orchestrator.cli import approving

    approving.give_verdict(
        "edit",
        approval_id,
        tenant,
        person,
        digest,
        whole=arguments,
        changes=changes or (),
        confirmed=confirmed,
    )


@facts_app.command("search")
def search_facts(
    text: Annotated[str, typer.Argument(help="Words, or a whole question.")],
    tenant: Tenant = None,
    person: WithRolesOf = None,
    limit: Annotated[int, typer.Option(min=1, max=500)] = 20,
    as_json: AsJson = False,
) -> None:
    """Show the live facts that bear on a text, the most relevant first."""
    from orchestrator.cli import facts

    facts.search(text, tenant, person, limit, as_json)


@facts_app.command("history")
def show_fact_history(
    subject: Annotated[str, typer.Argument(metavar="SUBJECT")],
    tenant: Tenant = None,
    person: WithRolesOf = None,
    as_json: AsJson = False,
) -> None:
    """Show all that has been said of a subject, newest first."""
    from orchestrator.cli import facts

    facts.history(subject, tenant, person, as_json)


@facts_app.command("erase")
def erase_facts(
    fact_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    subject: Annotated[str | None, typer.Option(help="Erase every fact about it.")] = None,
    tenant: Tenant = None,
    person: WithRolesOf = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Erase a fact or a subject, and the content of every run that saw it."""
    from orchestrator.cli import facts

    facts.erase(fact_id, subject, tenant, person, dry_run=dry_run, yes=yes)


@facts_app.command("quarantine")
def quarantine_facts(
    source: Annotated[str | None, typer.Option(help="One of memory.sources.")] = None,
    run: Annotated[str | None, typer.Option(help="A run's id.")] = None,
    release: Annotated[bool, typer.Option("--release", help="Lift the quarantine.")] = False,
    tenant: Tenant = None,
) -> None:
    """Set aside all facts from a source or a run. With neither, list what is set aside."""
    from orchestrator.cli import facts

    facts.set_quarantine(source, run, tenant, release=release)


@policy_app.command("explain")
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
    from orchestrator.cli import policy_explain

    policy_explain.explain(tool, arguments, tenant, person, agent, question, as_json)


@policy_app.command("test")
def check_policy_cases(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Check a YAML file of expected verdicts. It needs no database."""
    from orchestrator.cli import policy_test

    raise typer.Exit(policy_test.run_cases(file))


@policy_app.command("replay")
def replay_policy(
    candidate: Annotated[Path, typer.Argument(metavar="CANDIDATE", help="A whole configuration file.")],
    tenant: Tenant = None,
    since: Annotated[str, typer.Option(help="How far back to look.")] = "30d",
    as_json: AsJson = False,
) -> None:
    """Show each past verdict that another configuration would change. Nothing is written."""
    from orchestrator.cli import policy_replay

    policy_replay.show_changes(candidate, tenant, since, as_json)


@policy_app.command("suggest")
def suggest_policy(
    tenant: Tenant = None,
    since: Annotated[str, typer.Option(help="How far back to look.")] = "30d",
    min_sample: Annotated[int, typer.Option(min=1, help="The fewest approvals behind a rule.")] = 20,
) -> None:
    """Print a diff with allow rules for asks that were always approved. The file is not changed."""
    from orchestrator.cli import policy_suggest

    policy_suggest.suggest(tenant, since, min_sample)


@slack_app.command("manifest")
def print_slack_manifest(
    socket_mode: Annotated[bool, typer.Option("--socket-mode", help="Sayso connects out to Slack.")] = False,
    url: Annotated[str | None, typer.Option(help="Slack calls Sayso at this HTTPS address.")] = None,
) -> None:
    """Print a manifest from which Slack creates the app."""
    from orchestrator.cli import slack_manifest

    slack_manifest.print_manifest(socket_mode, url)


@slack_app.command("check")
def check_slack() -> None:
    """Test the tokens, scopes, channels and user groups against Slack."""
    from orchestrator.cli import slack_check

    raise typer.Exit(slack_check.check(_config_path()))


@facts_app.command("import")
def import_facts(
    file: Annotated[str, typer.Argument(metavar="FILE", help="CSV or JSON Lines; - for standard input.")],
    tenant: Tenant = None,
    person: Annotated[str | None, typer.Option(help="Who is recorded as the writer. Needs ops.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what would change.")] = False,
    source: Annotated[str | None, typer.Option(help="For rows that name none.")] = None,
    record: Annotated[str | None, typer.Option(help="For rows that name none.")] = None,
    observed_at: Annotated[str | None, typer.Option(help="A date, or now, for rows with none.")] = None,
    valid_for: Annotated[
        str | None, typer.Option(help="Such as 90d from the observed time, for rows with no valid_until.")
    ] = None,
    acl: Annotated[list[str] | None, typer.Option(help="A role that may read rows that name none.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column to pass over.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="Settles 01/02/2026.")] = None,
    decimal: Annotated[DecimalMark | None, typer.Option(help="The decimal mark. Settles 1.234.")] = None,
    timezone: Annotated[str | None, typer.Option(help="For times with no zone. UTC by default.")] = None,
    encoding: Annotated[str | None, typer.Option(help="By default, it is detected.")] = None,
    form: Annotated[Format | None, typer.Option("--format", help="By default, it is detected.")] = None,
    in_parts: Annotated[
        bool, typer.Option("--in-parts", help="Check it all, then commit a little at a time.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Import facts from a file: all of them, or none."""
    from orchestrator.cli import facts_files

    options = Options(
        format=form,
        source=source,
        record=record,
        observed_at=observed_at,
        valid_for=facts_files.duration(valid_for),
        acl=tuple(acl or ()),
        ignored=tuple(ignore or ()),
        date_order=date_order,
        decimal=decimal,
        zone=facts_files.zone(timezone),
    )
    raise typer.Exit(
        facts_files.import_file(
            file, tenant, person, options, encoding, dry_run=dry_run, in_parts=in_parts, as_json=as_json
        )
    )


@facts_app.command("export")
def export_facts(
    tenant: Tenant = None,
    person: Person = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="By default CSV, or as the output's name says.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="A file. By default, standard output.")] = None,
) -> None:
    """Export the live facts that a person may read."""
    from orchestrator.cli import facts_files

    facts_files.export_file(tenant, person, form, output)


def _config_path() -> Path:
    from sayso.settings import read_settings

    return read_settings().config


def main() -> None:
    try:
        app()
    except SaysoError as error:
        from orchestrator.cli.terminal import remark

        remark(str(error))
        sys.exit(2 if isinstance(error, SetupError | BadInput) else 1)
