"""Checks that several parts of the file have in common."""

import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from sayso.config.nodes import Node
from sayso.config.problems import Problem, closest, quoted, suggest
from sayso.config.values import VARIABLE


def check_names(references: Node, section: Node, kind: str) -> Iterator[Problem]:
    """Each name must be a key of the section."""
    if is_misshapen(section):
        return
    for name, node in references.texts.items():
        if name not in section.entries:
            fix = suggest(name, section.entries, f"Define it under `{section.key[-1]}`.")
            yield node.problem(f"there is no {kind} named {quoted(name)}", fix)


def is_misshapen(section: Node) -> bool:
    """Then nothing is known of its names, and its own problem is the one to report."""
    return section.given and not isinstance(section.value, dict)


def check_one_of(node: Node, first: str, second: str) -> Iterator[Problem]:
    if not isinstance(node.value, dict):
        return
    given = [key for key in (first, second) if node[key].given and node[key].value != []]
    if len(given) == 2:
        yield node.problem(f"this has both `{first}` and `{second}`", "Keep one of them.")
    elif not given:
        yield node.problem(f"this has neither `{first}` nor `{second}`", "Add one of them.")


def roles_held(tenant: Node) -> Counter[str]:
    """How many people can have each role. A Slack user group may have any number of members."""
    held = Counter(role for person in tenant["people"].entries.values() for role in person["roles"].texts)
    for roles in tenant["slack"]["groups"].entries.values():
        held.update(dict.fromkeys(roles.texts, sys.maxsize))
    return held


def check_roles(roles: Node, held: Collection[str]) -> Iterator[Problem]:
    """A role may well be vacant. It is a mistake when it fits nobody, and is nearly one that is held."""
    if not any(role in held for role in roles.texts):
        for role, node in roles.texts.items():
            if guess := closest(role, held, likeness=0.9):
                yield node.problem(f"nobody has the role {quoted(role)}", f"Did you mean {quoted(guess)}?")


def check_url(node: Node) -> Iterator[Problem]:
    if node.text is not None and not VARIABLE.search(node.text) and not _is_http_url(node.text):
        yield node.problem("this is not an HTTP URL", "Write it like https://host:port/path.")


def check_python_file(node: Node, reference: str, folder: Path) -> Iterator[Problem]:
    """A module's name is left alone: finding it would import its package."""
    if not reference.endswith(".py"):
        if not all(part.isidentifier() for part in reference.split(".")):
            what = f"{quoted(reference)} is neither a .py file nor a module's name"
            yield node.problem(what, "Write it like erp.py or company.erp.")
    elif not os.path.isfile(folder / reference):  # noqa: PTH113 - Path.is_file raises on a name too long
        guess = closest(reference, [file.name for file in folder.glob("*.py")])
        fix = f"Did you mean {quoted(guess)}?" if guess else f"Paths are relative to {folder}."
        yield node.problem(f"there is no file {quoted(reference)}", fix)


def _is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        has_host = bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return has_host and url.scheme in ("http", "https") and text.isprintable() and " " not in text
