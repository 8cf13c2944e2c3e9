"""What the declarations share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


def group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


Tenant = Annotated[str | None, typer.Option(help="Needed when there is more than one.")]

Person = Annotated[str | None, typer.Option(help="Needed when there is more than one.")]

OneTool = Annotated[str | None, typer.Option(help="Without it, the whole tenant.")]

EveryTenant = Annotated[bool, typer.Option("--all", help="Every tenant, as after restoring a backup.")]

WithRolesOf = Annotated[str | None, typer.Option(help="Read with their roles. By default, with none.")]

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

Confirmed = Annotated[bool, typer.Option("--confirmed", help="When asked to: you have read the call again.")]

Digest = Annotated[
    str | None, typer.Option(help="The digest that you read. Without it, you are shown the call.")
]


class QueueName(StrEnum):
    STEPS = "steps"
    TOOLS = "tools"


class ServiceName(StrEnum):
    APPROVALS = "approvals"
    MEMORY = "memory"


def config_path() -> Path:
    from sayso.settings import read_settings

    return read_settings().config
