"""Applying `templates` to the tenants that name them in `extends`."""

from dataclasses import replace

from sayso.config.nodes import Node
from sayso.config.problems import Problem, quoted, suggest

MAX_CHAIN = 32


class Templates:
    def __init__(self, section: Node) -> None:
        self.problems: list[Problem] = []
        self._written = section.entries
        if section.value is not None and not isinstance(section.value, dict):
            self.problems.append(section.problem("expected a map", "Write each template under its name."))
        for name, template in self._written.items():
            self._gather(template, (name,), {})

    def parts(self) -> list[Node]:
        """What each template itself says about a tenant."""
        return [without(template, "extends") for template in self._written.values()]

    def apply(self, tenant: Node) -> Node | None:
        """The tenant with all that it inherits, or None if some of that could not be found."""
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
        """What a tenant that `apply` accepts would be without its own lines."""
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
    """A merged map stays located where it was first written, so what it lacks is reported there once."""
    if under is None:
        return over
    if append and isinstance(under.value, list) and isinstance(over.value, list):
        return replace(over, value=under.value + over.value)
    if isinstance(under.value, dict) and isinstance(over.value, dict):
        changed = {name: _overlay(under.value.get(name), node) for name, node in over.value.items()}
        return replace(under, value=under.value | changed)
    return over
