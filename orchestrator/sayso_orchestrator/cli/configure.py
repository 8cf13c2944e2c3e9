"""`sayso init`, `sayso check` and the JSON Schema."""

from importlib import resources
from pathlib import Path

import typer

from sayso.config.checks import affecting
from sayso.config.loading import read_draft, unusable_deferred_variables
from sayso.config.model import SCHEMA_FILE, Config, schema_text
from sayso.config.problems import Problem, distinct
from sayso.errors import SetupError
from sayso.jsondata import clean_text
from sayso_orchestrator.cli.code_checks import check_source_files, check_workflow_functions
from sayso_orchestrator.cli.policy_hooks import check_hook_functions

_STARTER = resources.files("sayso_orchestrator.cli.starter")
_FIRST_QUESTION = "Why is order 742 still open?"


def init(path: Path) -> None:
    """Write a starter configuration at the path, and its code beside it. Nothing is overwritten."""
    folder = path.parent
    files = {folder / name: (_STARTER / name).read_bytes() for name in ("erp_tools.py", "flows.py")}
    files = {path: (_STARTER / "sayso.yaml").read_bytes(), **files}
    try:
        if taken := [str(file) for file in files if file.exists() or file.is_symlink()]:
            raise SetupError(
                f"Nothing was written, so as not to overwrite {', '.join(taken)}. Start in another folder."
            )
        # A schema that is already there serves this file too.
        if not (folder / SCHEMA_FILE).exists():
            files[folder / SCHEMA_FILE] = schema_text().encode()
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in files.items():
            with file.open("xb") as stream:
                stream.write(content)
            typer.echo(clean_text(f"Wrote {file}"))
    except OSError as error:
        raise SetupError(f"Cannot write {error.filename or path}: {error.strerror}.") from None
    typer.echo(f'\nTry it:  sayso ask "{_FIRST_QUESTION}"')


def check(path: Path, *, with_sources: bool = True) -> None:
    """Check all that loading does, the code that the file names, and the tools that its sources offer."""
    draft = read_draft(path)
    problems: list[Problem] = []
    warnings = list(unusable_deferred_variables(draft.root))
    for name, tenant in draft.root["tenants"].entries.items():
        problems += affecting(name, check_source_files(tenant, draft.folder))
        problems += affecting(name, check_workflow_functions(name, tenant, draft.folder))
        problems += affecting(name, check_hook_functions(name, draft.root, draft.folder))
    if with_sources and not (problems or draft.problems):
        # This brings in the sources' libraries, which `init` and `schema` can do without.
        from sayso_orchestrator.cli.tools_checks import check_tools_at_sources

        problems, doubts = check_tools_at_sources(draft.accept(), draft.root)
        warnings += doubts
    for warning in distinct(warnings):
        typer.echo(f"warning: {warning.describe(path)}", err=True)
    typer.echo(clean_text(f"{path} is valid: {_summary(draft.accept(problems))}."))


def print_schema() -> None:
    typer.echo(schema_text(), nl=False)


def _summary(config: Config) -> str:
    tenants = config.tenants.values()
    counts = {
        "tenant": len(tenants),
        "tool": sum(not tool.is_built_in for tenant in tenants for tool in tenant.tools.values()),
        "workflow": sum(len(tenant.workflows) for tenant in tenants),
        "agent": sum(len(tenant.agents) for tenant in tenants),
    }
    return ", ".join(f"{count} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())
