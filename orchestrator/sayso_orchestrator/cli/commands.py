"""The table of commands. A command's module is imported only when it is used, which keeps `--help` quick."""

import pkgutil
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from sayso.errors import BadInput, SaysoError, SetupError
from sayso_orchestrator.cli.terminal import notify

# Each name's function or group of commands in this package, and its help. Lists show the first paragraph.
_COMMANDS = {
    "demo": (
        "demo:run_demo",
        "Run the sample site, with no key and no network.\n\n"
        "The site lives in a temporary folder, and ignores the SAYSO_ variables, so it cannot touch a real "
        "database. On a terminal, the demo prints a link to the console and waits for more questions.",
    ),
    "init": (
        "configure:run_init",
        "Write a starter configuration.\n\n"
        "The command also writes the starter's code and a JSON Schema. It overwrites nothing.",
    ),
    "check": (
        "configure:run_check",
        "Validate the configuration, its code and its tools.\n\n"
        "See docs/reference/cli.md#checking-tools. For --models, see "
        "docs/how-to/model-servers.md#trying-a-model.",
    ),
    "schema": ("configure:print_schema", "Print the configuration's JSON Schema."),
    "ask": (
        "ask:ask_and_show",
        "Ask one question, and watch its run.\n\n"
        "The command shows each step and the answer, and prints the run's report on standard error. Ctrl-C "
        "cancels the run. See docs/reference/api.md#the-report.",
    ),
    "serve": (
        "processes:serve",
        "Serve the API, the console and Slack.\n\n"
        "With no broker URL, this process runs the workers too. For --only, see "
        "docs/how-to/operations.md#one-service-alone.",
    ),
    "console": (
        "access:print_link",
        "Print a link that signs one person in to the console.\n\n"
        "The link works once. See docs/how-to/console.md#signing-in.",
    ),
    "worker": (
        "processes:work",
        "Run a Celery worker.\n\n"
        "A worker needs SAYSO_BROKER_URL. On SIGINT or SIGTERM it takes no more tasks, and gives the "
        "running ones 25 seconds to finish.",
    ),
    "migrate": (
        "processes:migrate",
        "Upgrade the database's schema.\n\nOn SQLite, the upgrade is automatic.",
    ),
    "pause": (
        "switches:pause",
        "Hold a tenant's work, or one tool's calls.\n\nNothing is lost. See docs/reference/tools.md#pausing.",
    ),
    "resume": ("switches:resume", "Continue the work that `sayso pause` held."),
    "fallback": (
        "switches:switch_fallback",
        "Switch an agent to its fallback workflow, or back.\n\n"
        "See docs/how-to/handoffs.md#switching-an-agent-off.",
    ),
    "eval": (
        "evaluation:run_eval",
        "Compare designs on a file of cases.\n\n"
        "No real system is called. The command exits with 1 if the candidate design falls short. `sayso "
        "eval record RUN` prints a past run as a case. See docs/how-to/evaluations.md.",
    ),
    "token": ("access:app", "Create, list and revoke API tokens."),
    "connect": (
        "connect:connect_client",
        "Have Sayso check a coding agent's tool calls.\n\n"
        "The command shows the hooks that it would add to the client's settings, and then writes them. See "
        "docs/how-to/hooks.md.",
    ),
    "approvals": ("approvals:app", "List approval requests, and decide on them."),
    "grants": ("grants:app", "List the grants in force, and revoke one."),
    "away": (
        "away:set_cover",
        "Name a delegate who decides for someone who is away.\n\n"
        "With none of --delegate, --until and --off, the command shows the person's cover. See "
        "docs/how-to/stages-and-cover.md#cover.",
    ),
    "tools": ("tools:app", "Discover a source's tools, and accept changes to them."),
    "policy": ("policy:app", "Try calls against the policy, without running them."),
    "facts": ("facts:app", "Search, import, export and erase remembered facts."),
    "audit": ("audit:app", "Verify and export the audit trail."),
    "archive": ("archive:app", "Move old runs to files, and read one back."),
    "slack": ("slack:app", "Set up the Slack app, and test it."),
}


class _LazyGroup(TyperGroup):
    """Holds a stub for each command, and replaces it with the real one when that command is chosen."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, (_, help_text) in _COMMANDS.items():
            self.add_command(TyperCommand(name, help=help_text))
        # `main` runs this one itself, so it is only listed here.
        self.add_command(TyperCommand("hook", help="Pass one event from a client's command hook to Sayso."))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in _COMMANDS:
            location, help_text = _COMMANDS[name]
            command = pkgutil.resolve_name(f"{__package__}.{location}")
            parent = typer.Typer(rich_markup_mode=None)
            if isinstance(command, typer.Typer):
                parent.add_typer(command, name=name, help=help_text, no_args_is_help=True)
            else:
                parent.command(name, help=help_text)(command)
            self.add_command(typer.main.get_group(parent).commands[name])
        return super().resolve_command(ctx, args)


def _exit_with(status: int | None, **_options: object) -> None:
    """Use what a command returns as the exit status."""
    raise typer.Exit(status or 0)


app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # it would slow `--help`

        typer.echo(f"sayso {version('sayso')}")
        raise typer.Exit


@app.callback(cls=_LazyGroup, no_args_is_help=True, result_callback=_exit_with)
def _sayso(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Let an LLM agent work on your systems, under budgets, policy and approvals."""


def run_command() -> None:
    try:
        app()
    except SaysoError as error:
        notify(str(error))
        sys.exit(2 if isinstance(error, SetupError | BadInput) else 1)
