"""From a file to a `Config`: parse, read variables, apply templates, validate, and check the whole."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from sayso.config.builtins import with_built_ins
from sayso.config.checks import affecting, check_whole
from sayso.config.checks.floor import check_floor
from sayso.config.model import Config, Tenant
from sayso.config.nodes import Node
from sayso.config.problems import ConfigError, Problem
from sayso.config.shapes import validate
from sayso.config.templates import Templates, without
from sayso.config.textfile import read_text
from sayso.config.variables import expand_variables
from sayso.config.yamlfile import parse_yaml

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
        problems = [*self.problems, *further_problems]
        if problems or self._config is None:
            raise ConfigError(self.path, problems)
        return self._config


def load_config(path: Path) -> Config:
    """Raises `ConfigError`, with every problem at once. No user code is imported."""
    return read_draft(path).accept()


def read_config_text(path: Path) -> str:
    return read_text(path, when_missing=_START)


def read_draft(path: Path, text: str | None = None) -> Draft:
    """Raises `ConfigError` only when the file cannot be read as YAML. `text` stands in for the file's own."""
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
    parts = templates.parts()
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
        root = replace(root, value=root.entries | {"tenants": replace(root["tenants"], value=tenants)})
    problems = [*templates.problems, *loosened]
    # Parts are validated alone too, since one may be unused or overridden.
    for part in parts:
        problems += validate(Tenant, part, partial=True).problems
    return without(root, "templates"), problems
