"""Loads a `Config`: parses the file, reads variables, applies templates, validates, and checks the whole."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sayso.config.builtins import with_built_ins
from sayso.config.checks import affecting, check_whole
from sayso.config.checks.policy import check_floor
from sayso.config.model import Config, Tenant
from sayso.config.nodes import Node, validate
from sayso.config.problems import ConfigError, KeyPath, Problem, quoted, suggest
from sayso.config.values import SECRET_NAME, VARIABLE, expand
from sayso.config.yamlfile import parse_yaml, read_text
from sayso.jsondata import is_clean

_START = "Run `sayso init` to write a starter, or set SAYSO_CONFIG to the file's path."


@dataclass(frozen=True)
class Draft:
    """A file that has been read and checked, and may have problems."""

    path: Path
    folder: Path
    root: Node
    """With templates applied."""
    problems: list[Problem]
    _config: Config | None

    def accept(self, further_problems: Iterable[Problem] = ()) -> Config:
        """Return the configuration, or raise `ConfigError` if there is any problem."""
        problems = [*self.problems, *further_problems]
        if problems or self._config is None:
            raise ConfigError(self.path, problems)
        return self._config


def load_config(path: Path) -> Config:
    """Load a file, without importing user code. Raises `ConfigError`, with every problem at once."""
    return read_draft(path).accept()


def read_config_text(path: Path) -> str:
    return read_text(path, when_missing=_START)


def read_draft(path: Path, text: str | None = None) -> Draft:
    """Read and check a file, or `text` in its place. Raises `ConfigError` only if it is not YAML."""
    text = read_config_text(path) if text is None else text
    document = parse_yaml(text, path)
    if not document.root.given:
        fix = "Delete it and run `sayso init`, or add `version: 1` and `tenants`."
        raise ConfigError(path, [document.root.problem("the file is empty", fix)])
    folder = path.parent.resolve()
    root, variable_problems = expand_variables(document.root)
    root, template_problems = _apply_templates(root)
    shaped = validate(Config, root)
    if config := shaped.value:
        for name, tenant in config.tenants.items():
            config.tenants[name] = with_built_ins(tenant, root["tenants"][name])
        config._folder = folder
        config._fingerprint = hashlib.sha256(text.encode()).hexdigest()[:12]
    problems = [*document.problems, *variable_problems, *template_problems, *shaped.problems]
    if shaped.problems:
        # Again by tenant, to say whom a template's problem affects.
        for name, written in root["tenants"].entries.items():
            problems += affecting(name, validate(Tenant, written).problems)
    return Draft(path, folder, root, [*problems, *check_whole(root, folder)], config)


def _apply_templates(root: Node) -> tuple[Node, list[Problem]]:
    templates = Templates(root["templates"])
    parts = [without(template, "extends") for template in root["templates"].entries.values()]
    tenants: dict[str, Node] = {}
    loosened: list[Problem] = []
    for name, written in root["tenants"].entries.items():
        if tenant := templates.apply(written):
            tenants[name] = tenant
            loosened += affecting(name, check_floor(root, templates.inherited(written), tenant))
        else:
            # All that it meant to inherit would be reported as missing, and bury the cause.
            tenants[name] = replace(written, value=None, refused=True)
            parts.append(without(written, "extends"))
    if tenants:
        root = root.with_entry("tenants", tenants)
    problems = [*templates.problems, *loosened]
    # Parts are validated alone too, since one may be unused or overridden.
    for part in parts:
        problems += validate(Tenant, part, partial=True).problems
    return without(root, "templates"), problems


MAX_CHAIN = 32


class Templates:
    def __init__(self, section: Node) -> None:
        self.problems: list[Problem] = []
        self._written = section.entries
        if section.value is not None and not isinstance(section.value, dict):
            self.problems.append(section.problem("expected a map", "Write each template under its name."))
        for name, template in self._written.items():
            self._gather(template, (name,), {})

    def apply(self, tenant: Node) -> Node | None:
        """Return the tenant with all that it inherits, or None if a template could not be found."""
        ancestors: dict[str, Node] = {}
        if not self._gather(tenant, (), ancestors):
            return None
        if not isinstance(tenant.value, dict):
            return tenant
        entries: dict[str, Node] = {}
        for part in (*ancestors.values(), tenant):
            for name, node in without(part, "extends").entries.items():
                entries[name] = _overlay(entries.get(name), node, append=name in ("rules", "hooks"))
        return replace(tenant, value=entries)

    def inherited(self, tenant: Node) -> Node:
        """Return what a tenant inherits, without its own lines. `apply` must have accepted the tenant."""
        return self.apply(replace(tenant, value={"extends": tenant["extends"]})) or tenant

    def _gather(self, heir: Node, chain: tuple[str, ...], found: dict[str, Node]) -> bool:
        """Add the ancestors to `found`, parents first. One that is reached twice counts once."""
        extends = heir["extends"]
        whole = not extends.refused
        for parent in extends.items if isinstance(extends.value, list) else [extends]:
            if parent.text is None:
                if parent.value is not None:
                    self.problems.append(parent.problem("expected a template's name", "Write it as text."))
                whole &= not parent.given
            elif problem := self._unusable(parent, parent.text, chain):
                self.problems.append(problem)
                whole = False
            elif parent.text not in found:
                template = self._written[parent.text]
                whole &= self._gather(template, (*chain, parent.text), found)
                found[parent.text] = template
        return whole

    def _unusable(self, parent: Node, name: str, chain: tuple[str, ...]) -> Problem | None:
        if name not in self._written:
            fix = suggest(name, self._written, "Define it under `templates`.")
            return parent.problem(f"there is no template named {quoted(name)}", fix)
        if name in chain:
            circle = " -> ".join((*chain[chain.index(name) :], name))
            return parent.problem("templates extend each other in a cycle", f"Break {circle}.")
        if len(chain) >= MAX_CHAIN:
            return parent.problem(f"templates extend more than {MAX_CHAIN} deep", "Shorten the chain.")
        return None


def without(node: Node, name: str) -> Node:
    if name not in node.entries:
        return node
    return replace(node, value={key: inner for key, inner in node.entries.items() if key != name})


def _overlay(under: Node | None, over: Node, *, append: bool = False) -> Node:
    """Merge one value over another.

    A merged map keeps the line where it was first written, so a missing key is reported there once.
    """
    if under is None:
        return over
    if append and isinstance(under.value, list) and isinstance(over.value, list):
        return replace(over, value=under.value + over.value)
    if isinstance(under.value, dict) and isinstance(over.value, dict):
        changed = {name: _overlay(under.value.get(name), node) for name, node in over.value.items()}
        return replace(under, value=under.value | changed)
    return over


def expand_variables(root: Node) -> tuple[Node, list[Problem]]:
    """Read every `${NAME}` but credentials, which are deferred to the process that needs them."""
    problems: list[Problem] = []

    # The path is where a value is used. For an alias, that is not where it was written.
    def visit(node: Node, path: KeyPath) -> Node:
        if _is_deferred(path):
            return node
        if isinstance(node.value, dict):
            return replace(node, value={key: visit(child, (*path, key)) for key, child in node.value.items()})
        if isinstance(node.value, list):
            return replace(node, value=[visit(item, (*path, at)) for at, item in enumerate(node.value)])
        if node.text is None or not VARIABLE.search(node.text):
            return node
        if unusable := list(unusable_variables(node)) or list(_secrets_on_show(node, path)):
            problems.extend(unusable)
            return replace(node, value=None, refused=True)
        return replace(node, value=expand(node.text))

    return visit(root, ()), problems


def unusable_deferred_variables(node: Node, path: KeyPath = ()) -> Iterator[Problem]:
    """Report each deferred variable that this process could not read if it needed to."""
    if _is_deferred(path):
        yield from unusable_variables(node)
    else:
        inside: list[tuple[str | int, Node]] = [*node.entries.items(), *enumerate(node.items)]
        for key, inner in inside:
            yield from unusable_deferred_variables(inner, (*path, key))


def unusable_variables(node: Node) -> Iterator[Problem]:
    for name in VARIABLE.findall(node.text or ""):
        if not (value := os.environ.get(name)):
            yield node.problem(f"the environment variable {name} is not set, or is empty", f"Export {name}.")
        elif not is_clean(value):
            yield node.problem(f"the environment variable {name} is not UTF-8", f"Export {name} again.")
    for inner in node.items or node.entries.values():
        yield from unusable_variables(inner)


def _secrets_on_show(node: Node, path: KeyPath) -> Iterator[Problem]:
    for name in VARIABLE.findall(node.text or "") if "fixed" in path else ():
        if SECRET_NAME.fullmatch(name):
            fix = "Put a secret in the source's `settings`, `env` or `headers`; or rename the variable."
            yield node.problem(f"{name} looks like a secret, and a fixed argument is shown to approvers", fix)


def _is_deferred(path: KeyPath) -> bool:
    match path:
        case ("slack" | "oidc",) | ("models", _, "base_url" | "api_key" | "headers" | "region" | "project"):
            return True
        case ("tenants" | "templates", _, "sources", _, key):
            return key != "python"
        case ("tenants" | "templates", _, "triggers", _, "secret"):
            return True
        case ("tenants" | "templates", _, "webhooks", _, "url" | "secret"):
            return True
    return False
