"""The `sayso` command."""

import gc
import sys


def main() -> None:
    # Imports make many objects and little garbage, so collecting at the usual pace slows every start.
    gc.set_threshold(20_000)
    if sys.argv[1:2] == ["hook"]:
        # A client waits for this on every tool call, and loading Typer would take most of its time.
        from sayso_orchestrator.cli.hook import relay_event

        sys.exit(relay_event(sys.argv[2:]))
    from sayso_orchestrator.cli.commands import run_command

    run_command()
