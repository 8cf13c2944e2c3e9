"""Tools that Sayso itself provides.

Each becomes an ordinary entry in `Tenant.tools`, so its calls meet the same gate, rules, hooks and
budgets as any other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sayso.config.model import Tenant
from sayso.config.nodes import Node, is_misshapen
from sayso.config.problems import Problem, quoted
from sayso.config.tools import Tool
from sayso.config.values import Effect
from sayso.jsondata import JsonObject
from sayso.models import BUILT_IN_SOURCE, HANDOFF, INVESTIGATE, READ_RESULT, Contract
from sayso.results.fields import OPERATORS

SEARCH_MEMORY = "search_memory"
REMEMBER = "remember"


@dataclass(frozen=True)
class BuiltIn:
    effect: Effect
    contract: Contract
    planners: Literal["agents", "workflows"] = "agents"
    switch: str | None = None
    """The key by which one of those gets the tool. Without it, all get it if the tenant has memory."""

    def is_given_to(self, planner: Node) -> bool:
        return self.switch is None or bool(planner[self.switch].items)

    def exists_for(self, tenant: Node) -> bool:
        if self.switch is None:
            return bool(tenant["memory"]["sources"].entries)
        return any(map(self.is_given_to, tenant[self.planners].entries.values()))


class ResultReader(BuiltIn):
    """It is in no agent's `tools`, as every agent may use it. A tenant's own tool of that name stays."""

    def is_given_to(self, planner: Node) -> bool:
        return False

    def exists_for(self, tenant: Node) -> bool:
        return bool(tenant["agents"].entries) and READ_RESULT not in tenant["tools"].entries


def _object_schema(**properties: JsonObject) -> JsonObject:
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _text_schema(description: str, most: int) -> JsonObject:
    return {"type": "string", "description": description, "minLength": 1, "maxLength": most}


def _name_schema(description: str) -> JsonObject:
    """Return the schema of a short text with no spaces, which leaves no room for a sentence."""
    return _text_schema(f"{description}. No spaces.", 64) | {"pattern": r"^\S+$"}


def _list_schema(description: str) -> JsonObject:
    """Return the schema of a list of texts, or one text: models often leave out the brackets around one."""
    entry = {"type": "string", "maxLength": 2000}
    return {"description": description, "anyOf": [{"type": "array", "items": entry, "maxItems": 50}, entry]}


BUILT_INS = {
    SEARCH_MEMORY: BuiltIn(
        "read",
        Contract(
            "Search the facts that are remembered here. Each comes with its source, age and confidence. "
            "Where facts are marked disputed, say that their sources disagree, and do not pick one.",
            _object_schema(query=_text_schema("A few words or ids, such as: EQ-19 voltage", 1000)),
        ),
    ),
    REMEMBER: BuiltIn(
        "write",
        Contract(
            "Propose a lasting fact that one of your tool results states. It is refused unless that result "
            "holds the value. What people say in the conversation cannot be remembered.",
            _object_schema(
                subject=_name_schema("What the fact is about, as kind:id, such as equipment:eq-19"),
                attribute=_name_schema("Such as rated_voltage"),
                value=_text_schema("Exactly as the result has it", 1000),
                observation={
                    "type": "integer",
                    "description": "The `observation` number in that result's tag",
                    "minimum": 1,
                },
            ),
        ),
    ),
    HANDOFF: BuiltIn(
        "read",
        Contract(
            "Hand the rest of the work to another agent or to a person. Call it alone: it ends your part. "
            "They will see only what you put here, and it is checked against the record of your calls.",
            _object_schema(
                to=_text_schema("Who takes it up", 200),
                objective=_text_schema("What is to be achieved, with every id that it needs", 2000),
                done=_list_schema("What you have done"),
                evidence={
                    "type": "array",
                    "description": "The `observation` numbers of the results that they need",
                    "items": {"anyOf": [{"type": "integer"}, {"type": "string", "maxLength": 64}]},
                    "maxItems": 50,
                },
                decisions=_list_schema("What you decided, and why"),
                blocked=_list_schema("What is in the way. Name every tool that was denied or rejected"),
                permissions={
                    "type": "array",
                    "description": "The tools that they may use, from among your own",
                    "items": {"type": "string", "maxLength": 200},
                    "maxItems": 500,
                },
                artifacts=_list_schema("Ids of what you made"),
                next=_list_schema("What to do next"),
            ),
        ),
        switch="handoffs",
    ),
    INVESTIGATE: BuiltIn(
        "read",
        Contract(
            "Have an agent find something out with its read tools. `run.investigate` calls this.",
            _object_schema(
                agent=_text_schema("Its name", 200),
                task={"type": "string", "minLength": 1},
                schema={"type": "string", "description": "The result's JSON Schema, as JSON"},
            ),
        ),
        planners="workflows",
        switch="agents",
    ),
}


_FIELD = {"type": "string", "maxLength": 200}
_SCALAR = {"type": ["string", "number", "boolean", "null"]}
_VALUE = {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR, "maxItems": 50}]}
_CONDITION = {
    "type": "object",
    "properties": {"field": _FIELD, "op": {"type": "string", "enum": list(OPERATORS)}, "value": _VALUE},
    "required": ["value"],
    "additionalProperties": False,
}
BUILT_INS[READ_RESULT] = ResultReader(
    "read",
    Contract(
        "Page through, filter, count or add up a result that was cut, without calling its tool again. "
        "Counts and sums are exact, and cover all of it. Paths and fields are written like lines.*.price.",
        {
            "type": "object",
            "properties": {
                "observation": {"type": "integer", "minimum": 1, "description": "From the result's tag"},
                "attachment": {"type": "integer", "minimum": 1, "description": "In place of observation"},
                "file": _FIELD | {"description": "In place of observation: an earlier question's file"},
                "path": _FIELD | {"description": "A list, object or text. By default, the longest list"},
                "where": {
                    "description": "All must hold. op is eq by default, and case is ignored. "
                    "A list of values means any of them. For a text's lines, give no field",
                    "anyOf": [
                        {"type": "array", "items": _CONDITION, "maxItems": 10},
                        {"type": "object", "additionalProperties": _VALUE, "maxProperties": 10},
                    ],
                },
                "fields": {"type": "array", "items": _FIELD, "maxItems": 50, "description": "Only these"},
                "offset": {"type": "integer", "minimum": 0, "description": "Items to skip; bytes of a text"},
                "limit": {"type": "integer", "minimum": 1},
                "count": {"type": "boolean", "description": "Return no items, only how many match"},
                "sum": _FIELD | {"description": "The field to add up"},
                "times": _FIELD | {"description": "Multiplies sum, item by item"},
                "group_by": _FIELD | {"description": "Count and sum for each value of this field"},
            },
            "additionalProperties": False,
        },
    ),
)


def check_names_are_free(tenant: Node) -> Iterator[Problem]:
    for name in _built_ins_of(tenant):
        if name in tenant["tools"].entries:
            what = f"{quoted(name)} is the name of a built-in tool"
            fix = "Rename it, and put its source's name for it in `name`."
            yield tenant["tools"][name].problem(what, fix)


def as_if_listed(tenant: Node) -> Node:
    """Add the built-ins to a tenant's `tools`, so that the checks let a rule, hook or workflow name one."""
    tools, line = tenant["tools"], tenant["memory"].line
    listed = {
        name: Node({"effect": Node(built_in.effect, line)}, line, (*tools.key, name))
        for name, built_in in _built_ins_of(tenant).items()
    }
    can_add = listed and not is_misshapen(tools)
    return tenant.with_entry("tools", listed | tools.entries) if can_add else tenant


def with_built_ins(tenant: Tenant, written: Node) -> Tenant:
    """Add the built-ins to a tenant's tools, and to the agents and workflows that get them."""
    if not (present := _built_ins_of(written)):
        return tenant
    tools = {
        # A built-in that hands over other people's words marks the run itself, as a search does.
        name: Tool.model_construct(source=BUILT_IN_SOURCE, effect=built_in.effect, untrusted_text=False)
        for name, built_in in present.items()
    }
    planners: dict[str, JsonObject] = {"agents": dict(tenant.agents), "workflows": dict(tenant.workflows)}
    for tool, built_in in present.items():
        section = planners[built_in.planners]
        for name, planner in section.items():
            if built_in.is_given_to(written[built_in.planners][name]):
                listed = tuple(dict.fromkeys([*planner.tools, tool]))
                section[name] = planner.model_copy(update={"tools": listed})
    return tenant.model_copy(update={"tools": tenant.tools | tools, **planners})


def _built_ins_of(tenant: Node) -> dict[str, BuiltIn]:
    return {name: built_in for name, built_in in BUILT_INS.items() if built_in.exists_for(tenant)}
