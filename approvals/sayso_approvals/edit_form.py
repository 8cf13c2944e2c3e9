"""Turns what was typed into an approval's inputs into new arguments, and puts each fault at its input."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise

from sayso.config.tools import Tool
from sayso.errors import BadInput, Conflict
from sayso.jsondata import Json, JsonObject, canonical
from sayso.messages import Translator, translator_for
from sayso.models import Contract
from sayso.paths import MISSING, Place, join_path
from sayso.runtime import Runtime
from sayso_approvals.changes import Change, changes_between
from sayso_approvals.edit_fields import Field, fields_of
from sayso_approvals.models import UnfitEdit
from sayso_approvals.views import ApprovalView, contract_to_edit_by


@dataclass(frozen=True)
class Draft:
    """An edit that has been typed, and not yet put to the service."""

    arguments: JsonObject
    faults: dict[str, str]
    """What could not be read, by the field's id. Such a field keeps its old value in `arguments`."""
    touched: list[Field]
    removed: Collection[Place]
    is_change: bool

    @property
    def fault_lines(self) -> list[str]:
        return [
            f"{each.full_label}: {self.faults[each.id]}" for each in self.touched if each.id in self.faults
        ]


@dataclass(frozen=True)
class EditForm:
    say: Translator
    view: ApprovalView
    tool: Tool
    contract: Contract
    fields: list[Field]
    max_depth: int

    @classmethod
    def of(cls, runtime: Runtime, tenant_id: str, view: ApprovalView) -> "EditForm":
        """Build the form. Raises `Conflict` if the tool is gone, and `BadInput` if its schema is broken."""
        config = runtime.config
        say, contract = translator_for(config, tenant_id), contract_to_edit_by(runtime, tenant_id, view.tool)
        tool = config.tenants[tenant_id].tools[view.tool]
        fields = fields_of(say, tool, contract, view.arguments or {})
        return cls(say, view, tool, contract, fields, config.limits.json_depth)

    def read(self, typed: Mapping[str, str]) -> Draft:
        """Read the inputs, given by id. An untouched value stays exactly as it was."""
        if typed.keys() - {field.id for field in self.fields}:
            # Ignoring what they typed would approve something that they did not mean.
            raise Conflict(self.say("edit_form_outdated"))
        given = self.view.arguments or {}
        arguments, faults, removed = copy.deepcopy(given), {}, set()
        touched = [field for field in self.fields if typed.get(field.id, field.initial) != field.initial]
        for field in touched:
            try:
                value = field.read(self.say, typed[field.id], self.max_depth)
            except BadInput as fault:
                faults[field.id] = str(fault)
                continue
            if value is not MISSING:
                put(arguments, field.place, value)
            elif field.initial or field.kind == "removal":
                removed.add(field.place)
        # From the end, so that each position still means the item that it did.
        for place in sorted(removed, reverse=True):
            del _holder(arguments, place)[place[-1]]
        return Draft(arguments, faults, touched, removed, canonical(arguments) != canonical(given))

    def changes_to(self, arguments: JsonObject) -> list[Change]:
        return changes_between(self.say, self.tool, self.contract, self.view.arguments or {}, arguments)

    def faults_in(self, draft: Draft, refusal: Exception | None) -> dict[str, str]:
        """Return the parts of the service's refusal that are about one input each, by its id."""
        by_path = {
            join_path(place): field
            for field in self.fields
            if field.kind != "removal" and (place := _after_removals(field.place, draft.removed))
        }
        faults: dict[str, str] = {}
        for path, fault in refusal.by_path.items() if isinstance(refusal, UnfitEdit) else ():
            while path and path not in by_path:  # it may be inside a value that is edited as JSON
                path = path.rpartition(".")[0]
            if path:
                faults.setdefault(by_path[path].id, fault)
        return faults


def put(arguments: JsonObject, place: Place, value: Json) -> None:
    """Set the value at a place, making the lists and objects that lead to it."""
    _set(_holder(arguments, place), place[-1], value)


def _holder(arguments: JsonObject, place: Place) -> Json:
    holder: Json = arguments
    for key, following in pairwise(place):
        if key not in (holder if isinstance(holder, dict) else range(len(holder))) or holder[key] is None:
            _set(holder, key, [] if isinstance(following, int) else {})
        holder = holder[key]
    return holder


def _set(holder: Json, key: str | int, value: Json) -> None:
    if isinstance(holder, list) and key == len(holder):
        holder.append(value)
    else:
        holder[key] = value


def _after_removals(place: Place, removed: Collection[Place]) -> Place | None:
    """Return where a value is once these places are removed, or None if it went with one of them."""
    moved = list(place)
    for gone in removed:
        depth = len(gone) - 1
        if depth < len(place) and place[:depth] == gone[:depth]:
            if place[depth] == gone[depth] and (isinstance(gone[depth], int) or depth < len(place) - 1):
                return None
            if isinstance(position := place[depth], int) and int(gone[depth]) < position:
                moved[depth] = int(moved[depth]) - 1
    return tuple(moved)
