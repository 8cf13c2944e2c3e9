"""The table of commands. A command's module is imported only when it is used, which keeps `--help` quick."""

import pkgutil
import sys
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from sayso.errors import BadInput, SaysoError, SetupError
from sayso_orchestrator.cli.terminal import notify

# Each name's function or group of commands in this package, and its help.
_COMMANDS = {
    "demo": ("demo:run_demo", "Run the sample site. It needs no key and no network."),
    "init": ("configure:run_init", "Write a starter configuration."),
    "check": (
        "configure:run_check",
        "Validate the configuration, the code that it names, and its sources' tools.",
    ),
    "schema": ("configure:print_schema", "Print the configuration's JSON Schema."),
    "ask": ("ask:ask_and_show", "Ask one question, and watch its run."),
    "serve": (
        "processes:serve",
        "Serve the API, the console and Slack. With no broker URL, run the workers too.",
    ),
    "console": ("access:print_link", "Print a link that signs one person in to the console, once."),
    "worker": ("processes:work", "Run a Celery worker."),
    "migrate": ("processes:migrate", "Upgrade the database's schema."),
    "pause": ("switches:pause", "Hold a tenant's work, or one tool's calls. Nothing is lost."),
    "resume": ("switches:resume", "Lift a pause."),
    "fallback": ("switches:switch_fallback", "Switch an agent to its fallback workflow."),
    "eval": (
        "evaluation:run_eval",
        "Compare designs on a file of cases, or record a past run as one. No real system is called.",
    ),
    "token": ("access:app", "Create, list and revoke API tokens."),
    "connect": ("connect:connect_client", "Put the tool calls of Claude Code, Codex or Cursor before Sayso."),
    "approvals": ("approvals:app", "List approvals, and decide on them."),
    "grants": ("grants:app", "List the grants in force, and revoke one."),
    "away": ("away:set_cover", "Name a delegate who decides for someone who is away, or end that."),
    "tools": ("tools:app", "Discover a source's tools, and accept changes to them."),
    "policy": ("policy:app", "Try calls against the policy, without running them."),
    "facts": ("facts:app", "Look after the facts in memory."),
    "audit": ("audit:app", "Verify and export the audit trail."),
    "archive": ("archive:app", "Move old runs to files, and read one back."),
    "slack": ("slack:app", "Set up the Slack app, and test it."),
}


class _LazyGroup(TyperGroup):
    """Holds a stub for each command, and replaces it with the real one when that command is chosen."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, (_, summary) in _COMMANDS.items():
            self.add_command(TyperCommand(name, help=summary))
        # `main` runs this one itself, so it is only listed here.
        self.add_command(TyperCommand("hook", help="Pass one event from a client's command hook to Sayso."))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in _COMMANDS:
            location, summary = _COMMANDS[name]
            command = pkgutil.resolve_name(f"{__package__}.{location}")
            parent = typer.Typer(rich_markup_mode=None)
            if isinstance(command, typer.Typer):
                parent.add_typer(command, name=name, help=summary, no_args_is_help=True)
            else:
                parent.command(name, help=summary)(command)
            self.add_command(typer.main.get_group(parent).commands[name])
        return super().resolve_command(ctx, args)


def _exit_with(status: int | None) -> None:
    """Use what a command returns as the exit status."""
    raise typer.Exit(status or 0)


app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback(cls=_LazyGroup, no_args_is_help=True, result_callback=_exit_with)
def _sayso() -> None:
    """Let an LLM agent work on your systems, under budgets, policy and approvals."""


def run_command() -> None:
    try:
        app()
    except SaysoError as error:
        notify(str(error))
        sys.exit(2 if isinstance(error, SetupError | BadInput) else 1)
