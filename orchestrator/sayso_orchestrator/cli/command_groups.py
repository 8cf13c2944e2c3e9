"""Declares the commands that belong to a group, such as `sayso facts search`.

Each command imports its implementation when it runs, which keeps `--help` quick.
"""

from pathlib import Path
from typing import Annotated

import typer

from sayso_memory.import_export.options import DateOrder, DecimalMark, Format, Options
from sayso_orchestrator.cli.commands import (
    AsJson,
    Asker,
    Person,
    Tenant,
    config_path,
    group,
)

Id = Annotated[str, typer.Argument(metavar="ID")]
OneTenant = Annotated[str | None, typer.Option(help="Only this tenant's.")]
Since = Annotated[str, typer.Option(help="How far back to look.")]
WithRolesOf = Annotated[str | None, typer.Option(help="Read with their roles. By default, with none.")]
Confirmed = Annotated[bool, typer.Option("--confirmed", help="When asked to: you have read the call again.")]
Digest = Annotated[
    str | None, typer.Option(help="The digest that you read. Without it, you are shown the call.")
]

token_app = group("Create, list and revoke API tokens.")


@token_app.command("create")
def create_token(tenant: Tenant = None, person: Person = None) -> None:
    """Print a new token. It is stored hashed, so it cannot be shown again."""
    from sayso_orchestrator.cli import access

    access.create_token(tenant, person)


@token_app.command("list")
def list_tokens(tenant: OneTenant = None) -> None:
    """List tokens by id."""
    from sayso_orchestrator.cli import access

    access.list_tokens(tenant)


@token_app.command("revoke")
def revoke_token(token_id: Id) -> None:
    """Stop a token from working, at once."""
    from sayso_orchestrator.cli import access

    access.revoke_token(token_id)


approvals_app = group("List approvals, and decide on them.")


@approvals_app.command("list")
def list_approvals(tenant: Tenant = None, person: Person = None, as_json: AsJson = False) -> None:
    """Show the pending approvals that a person may read."""
    from sayso_orchestrator.cli import approvals

    approvals.show_pending(tenant, person, as_json)


@approvals_app.command("show")
def show_approval(
    approval_id: Id,
    tenant: Tenant = None,
    person: Person = None,
    as_json: AsJson = False,
) -> None:
    """Show one approval in full, open or closed."""
    from sayso_orchestrator.cli import approvals

    approvals.show_one(approval_id, tenant, person, as_json)


@approvals_app.command()
def approve(
    approval_id: Id,
    tenant: Tenant = None,
    person: Person = None,
    digest: Digest = None,
    confirmed: Confirmed = False,
) -> None:
    """Approve a call."""
    from sayso_orchestrator.cli import approvals

    approvals.give_verdict("approve", approval_id, tenant, person, digest, confirmed=confirmed)


@approvals_app.command()
def reject(
    approval_id: Id,
    tenant: Tenant = None,
    person: Person = None,
    digest: Digest = None,
    reason: Annotated[str | None, typer.Option(help="The planner is told it.")] = None,
) -> None:
    """Reject a call."""
    from sayso_orchestrator.cli import approvals

    approvals.give_verdict("reject", approval_id, tenant, person, digest, reason=reason)


@approvals_app.command()
def edit(
    approval_id: Id,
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
    from sayso_orchestrator.cli import approvals

    approvals.give_verdict(
        "edit",
        approval_id,
        tenant,
        person,
        digest,
        whole=arguments,
        changes=changes or (),
        confirmed=confirmed,
    )


tools_app = group("Discover a source's tools, and accept changes to them.")


@tools_app.command("discover")
def discover_tools(
    source: Annotated[str | None, typer.Argument(help="Without it, every source.")] = None,
    tenant: Tenant = None,
) -> None:
    """Print a source's tools as configuration to paste and review."""
    from sayso_orchestrator.cli import tools

    raise typer.Exit(tools.discover(source, tenant))


@tools_app.command("list")
def list_tools(tenant: OneTenant = None) -> None:
    """Show whether each tool is pinned, not seen yet or withheld, or what its problem is."""
    from sayso_orchestrator.cli import tools

    tools.show_all(tenant)


@tools_app.command("accept")
def accept_tools(
    tool: Annotated[str | None, typer.Argument(help="Without it, every tool that has changed.")] = None,
    tenant: Tenant = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask. Needed without a terminal.")] = False,
) -> None:
    """Show how a tool's description or schema has changed, and pin the new version."""
    from sayso_orchestrator.cli import tools

    raise typer.Exit(tools.accept(tool, tenant, yes))


policy_app = group("Try calls against the policy, without running them.")


@policy_app.command("explain")
def explain_policy(
    tool: Annotated[str, typer.Argument(metavar="TOOL")],
    arguments: Annotated[str, typer.Argument(metavar="ARGUMENTS_JSON")] = "{}",
    tenant: Tenant = None,
    person: Asker = None,
    agent: Annotated[
        str | None, typer.Option(help="An agent or workflow. By default, the first that lists the tool.")
    ] = None,
    question: Annotated[str, typer.Option(help="The question, for hooks that read it.")] = "",
    as_json: AsJson = False,
) -> None:
    """Give the verdict on one call, and why. Nothing is written."""
    from sayso_orchestrator.cli import policy_explain

    policy_explain.explain(tool, arguments, tenant, person, agent, question, as_json)


@policy_app.command("test")
def check_policy_cases(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Check a YAML file of expected verdicts. It needs no database."""
    from sayso_orchestrator.cli import policy_test

    raise typer.Exit(policy_test.run_cases(file))


@policy_app.command("replay")
def replay_policy(
    candidate: Annotated[Path, typer.Argument(metavar="CANDIDATE", help="A whole configuration file.")],
    tenant: Tenant = None,
    since: Since = "30d",
    as_json: AsJson = False,
) -> None:
    """Show each past verdict that another configuration would change. Nothing is written."""
    from sayso_orchestrator.cli import policy_history

    policy_history.show_changes(candidate, tenant, since, as_json)


@policy_app.command("suggest")
def suggest_policy(
    tenant: Tenant = None,
    since: Since = "30d",
    min_sample: Annotated[int, typer.Option(min=1, help="The fewest approvals behind a rule.")] = 20,
) -> None:
    """Print a diff with allow rules for asks that were always approved. The file is not changed."""
    from sayso_orchestrator.cli import policy_history

    policy_history.suggest(tenant, since, min_sample)


facts_app = group("Look after the facts in memory.")


@facts_app.command("search")
def search_facts(
    text: Annotated[str, typer.Argument(help="Words, or a whole question.")],
    tenant: Tenant = None,
    person: WithRolesOf = None,
    limit: Annotated[int, typer.Option(min=1, max=500)] = 20,
    as_json: AsJson = False,
) -> None:
    """Show the live facts that bear on a text, the most relevant first."""
    from sayso_orchestrator.cli import facts

    facts.search(text, tenant, person, limit, as_json)


@facts_app.command("history")
def show_fact_history(
    subject: Annotated[str, typer.Argument(metavar="SUBJECT")],
    tenant: Tenant = None,
    person: WithRolesOf = None,
    as_json: AsJson = False,
) -> None:
    """Show all that has been said of a subject, newest first."""
    from sayso_orchestrator.cli import facts

    facts.history(subject, tenant, person, as_json)


@facts_app.command("erase")
def erase_facts(
    fact_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    subject: Annotated[str | None, typer.Option(help="Erase every fact about it.")] = None,
    tenant: Tenant = None,
    person: WithRolesOf = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    digest: Annotated[
        str | None, typer.Option(help="With --yes: erase only what that preview showed.")
    ] = None,
) -> None:
    """Erase a fact or a subject, and the content of every run that saw it."""
    from sayso_orchestrator.cli import facts

    facts.erase(fact_id, subject, tenant, person, dry_run=dry_run, yes=yes, digest=digest)


@facts_app.command("quarantine")
def quarantine_facts(
    source: Annotated[str | None, typer.Option(help="One of memory.sources.")] = None,
    run: Annotated[str | None, typer.Option(help="A run's id.")] = None,
    release: Annotated[bool, typer.Option("--release", help="Lift the quarantine.")] = False,
    tenant: Tenant = None,
) -> None:
    """Set aside all facts from a source or a run. With neither, list what is set aside."""
    from sayso_orchestrator.cli import facts

    facts.set_quarantine(source, run, tenant, release=release)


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
    from sayso_orchestrator.cli import facts

    options = Options(
        format=form,
        source=source,
        record=record,
        observed_at=observed_at,
        valid_for=facts.duration(valid_for),
        acl=tuple(acl or ()),
        ignored=tuple(ignore or ()),
        date_order=date_order,
        decimal=decimal,
        zone=facts.zone(timezone),
    )
    raise typer.Exit(
        facts.import_file(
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
    from sayso_orchestrator.cli import facts

    facts.export_file(tenant, person, form, output)


audit_app = group("Verify and export the audit trail.")


@audit_app.command("verify")
def verify_trail(
    tenant: OneTenant = None,
    seal: Annotated[
        list[Path] | None,
        typer.Option(help="A seal or an export that was kept elsewhere. The trail must hold it."),
    ] = None,
    export: Annotated[Path | None, typer.Option(help="Check this export, and not the database.")] = None,
    old_key: Annotated[list[Path] | None, typer.Option(help="A file with an earlier secret key.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find what has been edited, removed or reordered, and say where. It changes nothing."""
    from sayso_orchestrator.cli import audit

    raise typer.Exit(audit.verify(tenant, seal or [], export, old_key or [], as_json=as_json))


@audit_app.command("export")
def export_trail(
    tenant: OneTenant = None,
    after: Annotated[
        int,
        typer.Option(min=0, max=2**62, metavar="NUMBER", help="Only what follows this seal of the tenant's."),
    ] = 0,
    seal_only: Annotated[bool, typer.Option("--seal-only", help="Only each tenant's latest seal.")] = False,
    output: Annotated[Path | None, typer.Option(help="A new file. By default, standard output.")] = None,
) -> None:
    """Write the sealed trail as JSON Lines, ending with the latest seal. It holds no content."""
    from sayso_orchestrator.cli import audit

    audit.export(tenant, after, output, seal_only=seal_only)


slack_app = group("Set up the Slack app, and test it.")


@slack_app.command("manifest")
def print_slack_manifest(
    socket_mode: Annotated[bool, typer.Option("--socket-mode", help="Sayso connects out to Slack.")] = False,
    url: Annotated[str | None, typer.Option(help="Slack calls Sayso at this HTTPS address.")] = None,
) -> None:
    """Print a manifest from which Slack creates the app."""
    from sayso_orchestrator.cli import slack

    slack.print_manifest(socket_mode, url)


@slack_app.command("check")
def check_slack() -> None:
    """Test the tokens, scopes, channels and user groups against Slack."""
    from sayso_orchestrator.cli import slack

    raise typer.Exit(slack.check(config_path()))
