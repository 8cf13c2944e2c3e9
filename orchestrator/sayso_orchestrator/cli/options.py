"""Options that several commands share."""

from typing import Annotated

import typer

TenantOption = Annotated[
    str | None, typer.Option("--tenant", help="The tenant. Needed when there is more than one.")
]
TenantFilter = Annotated[
    str | None, typer.Option("--tenant", help="Only this tenant. By default, every tenant.")
]
PersonOption = Annotated[
    str | None, typer.Option(help="The person to act as. Needed when there is more than one.")
]
AskerOption = Annotated[str | None, typer.Option(help="Who asks. By default, the tenant's first person.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
