"""Options that several commands share."""

from typing import Annotated

import typer

TenantOption = Annotated[str | None, typer.Option("--tenant", help="Needed when there is more than one.")]
TenantFilter = Annotated[str | None, typer.Option("--tenant", help="Only this tenant's.")]
PersonOption = Annotated[str | None, typer.Option(help="Needed when there is more than one.")]
AskerOption = Annotated[str | None, typer.Option(help="Who asks. By default, the tenant's first person.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
