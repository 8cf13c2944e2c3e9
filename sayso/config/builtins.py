"""Tools that Sayso itself provides.

Each becomes an ordinary entry in `Tenant.tools`, so its calls meet the same gate, rules, hooks and
budgets as any other.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from sayso.config.model import Tenant
from sayso.config.nodes import Node
from sayso.config.problems import Problem, quoted
from sayso.config.tools import Tool
from sayso.config.values import Effect
from sayso.jsondata import JsonObject
from sayso.models.call import BUILT_IN_SOURCE, HANDOFF, INVESTIGATE
from sayso.models.contract import Contract

SEARCH_MEMORY = "search_memory"
REMEMBER = "remember"
DECLARE_EFFECTS = "declare_effects"


@dataclass(frozen=True)
class BuiltIn:
    effect: Effect
    contract: Contract
    exists_for: Callable[[Node], bool]
    """Whether a tenant has this tool."""
    offered_to: Callable[[Node], bool] = lambda _agent: True
    """Whether an agent of that tenant is offered it."""
    given_to: Callable[[Node], bool] = lambda _workflow: False
    """Whether a workflow of that tenant has it without listing it."""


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


def _hands_off(agent: Node) -> bool:
    return bool(agent["handoffs"].items)


def _investigates(workflow: Node) -> bool:
    return bool(workflow["agents"].items)


def _has_memory(tenant: Node) -> bool:
    return bool(tenant["memory"]["sources"].entries)


def _declares_effects(agent: Node) -> bool:
    return agent["declare_effects"].value is True


BUILT_INS = {
    SEARCH_MEMORY: BuiltIn(
        "read",
        Contract(
            "Search the facts that are remembered here. Each comes with its source, age and confidence. "
            "Where facts are marked disputed, say that their sources disagree, and do not pick one.",
            _object_schema(query=_text_schema("A few words or ids, such as: EQ-19 voltage", 1000)),
        ),
        _has_memory,
    ),
    DECLARE_EFFECTS: BuiltIn(
        "read",
        Contract(
            "If the request needs any tool that changes or sends something, call this first, before you read "
            "anything. List each such tool, and how many times you will call it.",
            _object_schema(
                effects={
                    "type": "array",
                    "items": _object_schema(
                        tool=_text_schema("Its name", 64), times={"type": "integer", "minimum": 1}
                    ),
                }
            ),
        ),
        lambda tenant: any(map(_declares_effects, tenant["agents"].entries.values())),
        _declares_effects,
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
        _has_memory,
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
        lambda tenant: any(map(_hands_off, tenant["agents"].entries.values())),
        _hands_off,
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
        lambda tenant: any(map(_investigates, tenant["workflows"].entries.values())),
        lambda _agent: False,
        _investigates,
    ),
}


def check_names_are_free(tenant: Node) -> Iterator[Problem]:
    for name in _built_ins_of(tenant):
        if name in tenant["tools"].entries:
            what = f"{quoted(name)} is the name of a built-in tool"
            yield tenant["tools"][name].problem(
                what, "Rename it, and put its source's name for it in `name`."
            )


def as_if_listed(tenant: Node) -> Node:
    """Add the built-ins to a tenant's `tools`, so that the checks let a rule, hook or workflow name one."""
    tools, line = tenant["tools"], tenant["memory"].line
    listed = {
        name: Node({"effect": Node(built_in.effect, line)}, line, (*tools.key, name))
        for name, built_in in _built_ins_of(tenant).items()
    }
    if not listed or (tools.given and not isinstance(tools.value, dict)):
        return tenant
    return replace(tenant, value=tenant.entries | {"tools": replace(tools, value=listed | tools.entries)})


def with_built_ins(tenant: Tenant, written: Node) -> Tenant:
    """Add the built-ins to a tenant's tools, and to the agents and workflows that get them."""
    if not (present := _built_ins_of(written)):
        return tenant
    tools = {
        # A built-in that hands over other people's words marks the run itself, as a search does.
        name: Tool.model_construct(source=BUILT_IN_SOURCE, effect=built_in.effect, untrusted_text=False)
        for name, built_in in present.items()
    }
    agents = {}
    for name, agent in tenant.agents.items():
        offered = [tool for tool, built_in in present.items() if built_in.offered_to(written["agents"][name])]
        agents[name] = agent.model_copy(update={"tools": tuple(dict.fromkeys([*agent.tools, *offered]))})
    workflows = {}
    for name, flow in tenant.workflows.items():
        given = [tool for tool, built_in in present.items() if built_in.given_to(written["workflows"][name])]
        workflows[name] = flow.model_copy(update={"tools": tuple(dict.fromkeys([*flow.tools, *given]))})
    return tenant.model_copy(update={"tools": tenant.tools | tools, "agents": agents, "workflows": workflows})


def _built_ins_of(tenant: Node) -> dict[str, BuiltIn]:
    return {name: built_in for name, built_in in BUILT_INS.items() if built_in.exists_for(tenant)}
