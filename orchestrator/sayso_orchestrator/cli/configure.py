"""`sayso init`, `sayso check` and `sayso schema`."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated

import regex
import typer

from sayso.config.checks import affecting
from sayso.config.loading import read_draft, unusable_deferred_variables
from sayso.config.model import SCHEMA_FILE, Config, schema_text
from sayso.config.nodes import Node, check_function_reference, check_pattern, check_python_file
from sayso.config.problems import Problem, distinct, quoted, suggest
from sayso.errors import SetupError
from sayso.jsondata import clean_text
from sayso.redaction import configure_logging
from sayso.settings import read_settings
from sayso.usercode import load_function, load_module
from sayso_orchestrator.cli.terminal import show
from sayso_orchestrator.formats import plural

_STARTER = resources.files("sayso_orchestrator.cli") / "starter"
_FIRST_QUESTION = "Why is order 742 still open?"


def run_init() -> None:
    init(read_settings().config)


def run_check(
    sources: Annotated[bool, typer.Option(help="Start each source, and check its tools.")] = True,
    models: Annotated[
        bool, typer.Option(help="Try each model with a few real requests, which cost money.")
    ] = False,
) -> None:
    configure_logging("warning")
    check(read_settings().config, with_sources=sources, with_models=models)


def init(path: Path) -> None:
    """Write a starter configuration at the path, and its code beside it. Nothing is overwritten."""
    folder = path.parent
    files = {path: (_STARTER / "sayso.yaml").read_bytes()}
    files |= {folder / name: (_STARTER / name).read_bytes() for name in ("erp_tools.py", "flows.py")}
    # A schema that is already there serves this file too.
    if not os.path.lexists(folder / SCHEMA_FILE):
        files[folder / SCHEMA_FILE] = schema_text().encode()
    write_new_files(files, "Start in another folder.")
    typer.echo(f'\nTry it:  sayso ask "{_FIRST_QUESTION}"')


def write_new_files(files: Mapping[Path, bytes], advice: str) -> None:
    """Write the files and list them. If any exists already, write none, and give the advice."""
    if taken := [str(file) for file in files if os.path.lexists(file)]:
        raise SetupError(f"Nothing was written, so as not to overwrite {', '.join(taken)}. {advice}")
    for file, content in files.items():
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("xb") as stream:
                stream.write(content)
        except OSError as error:
            raise SetupError(f"Cannot write {error.filename or file}: {error.strerror}.") from None
        show(f"Wrote {file}")


def check(path: Path, *, with_sources: bool = True, with_models: bool = False) -> None:
    """Validate the configuration, the code that it names, and the tools that its sources offer."""
    draft = read_draft(path)
    problems: list[Problem] = []
    warnings = list(unusable_deferred_variables(draft.root))
    for name, tenant in draft.root["tenants"].entries.items():
        problems += affecting(name, check_source_files(tenant, draft.folder))
        problems += affecting(name, check_workflow_functions(name, tenant, draft.folder))
        problems += affecting(name, check_hook_functions(name, draft.root, draft.folder))
    if with_sources and not (problems or draft.problems):
        # This brings in the sources' libraries, which `init` and `schema` can do without.
        from sayso_orchestrator.cli.source_checks import check_tools_at_sources

        problems, doubts = check_tools_at_sources(draft.accept(), draft.root)
        warnings += doubts
    if with_models and not (problems or draft.problems):
        from sayso_orchestrator.cli.model_checks import check_models

        problems, doubts = check_models(draft.accept(), draft.root, with_sources=with_sources)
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
    return ", ".join(plural(count, noun) for noun, count in counts.items())


def check_source_files(tenant: Node, folder: Path) -> Iterator[Problem]:
    for source in tenant["sources"].entries.values():
        if (reference := source["python"].text) is not None:
            yield from check_python_file(source["python"], reference, folder)


def check_workflow_functions(owner: str, tenant: Node, folder: Path) -> Iterator[Problem]:
    for workflow in tenant["workflows"].entries.values():
        node = workflow["python"]
        if node.text is None or any(check_function_reference(node, folder)):
            continue
        reference, _, name = node.text.rpartition(":")
        try:
            module = load_module(reference, folder, owner)
        except SetupError as error:
            yield node.problem(str(error).rstrip("."), "Correct the code, or install what it imports.")
            continue
        members = vars(module)
        if callable(members.get(name)):
            yield from _check_signature(workflow, members[name])
        else:
            public = [key for key, value in members.items() if inspect.isfunction(value) and key[0] != "_"]
            what = f"{reference} has no function named {quoted(name)}"
            yield node.problem(what, suggest(name, public, "Define it."))


def _check_signature(workflow: Node, function: Callable[..., object]) -> Iterator[Problem]:
    node = workflow["python"]
    if inspect.iscoroutinefunction(function):
        yield node.problem("a workflow cannot be async", "Write it with a plain `def`.")
    try:
        signature = inspect.signature(function)
        signature.bind_partial("run")
    except (TypeError, ValueError):
        yield node.problem("this function cannot take the run", "Make its first parameter `run: sayso.Run`.")
        return
    # With no pattern, a workflow is only ever started by name, and then with no arguments.
    for pattern, place in (workflow["match"].texts or {"": node}).items():
        if any(check_pattern(place, pattern)):
            continue
        groups = regex.compile(pattern, regex.IGNORECASE).groupindex
        try:
            signature.bind("run", **dict.fromkeys(groups))
        except TypeError as error:
            parameters = ", ".join(signature.parameters)
            yield place.problem(
                f"the groups in `match` do not fit {node.text}({parameters}): {error}",
                "Give each (?P<name>...) group a parameter, and each parameter a group or a default.",
            )


def check_hook_functions(owner: str, root: Node, folder: Path) -> Iterator[Problem]:
    for hook in (*root["hooks"].items, *root["tenants"][owner]["hooks"].items):
        node = hook["python"]
        if node.text is None or any(check_function_reference(node, folder)):
            continue
        try:
            inspect.signature(load_function(node.text, folder, owner)).bind("context")
        except SetupError as error:
            yield node.problem(str(error).rstrip("."), "Until it loads, this hook denies all that it sees.")
        except (TypeError, ValueError):
            fix = "Give it one parameter, `context: sayso.HookContext`."
            yield node.problem("this function cannot be called as a hook", fix)
