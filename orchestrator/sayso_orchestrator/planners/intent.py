"""Asks a model which writes a question asks for. The model sees no text that an outsider could have written.

Importing this module loads pydantic-ai, so it is imported only where a model is used.
"""

import time
from collections.abc import Mapping, Sequence

from pydantic_ai.messages import ModelRequest
from pydantic_ai.tools import ToolDefinition

from sayso.config.model import Tenant
from sayso.config.planners import Model
from sayso.jsondata import JsonObject, compact_unicode
from sayso.models import Contract
from sayso.provenance.intent import PARAMETERS
from sayso_orchestrator.planners import base
from sayso_orchestrator.planners.agent import extract_value
from sayso_orchestrator.planners.llm.request import Preamble, Prompt, Segment, Toolset

TOOL = ToolDefinition(
    name="record_intent",
    description="Records the writes that the person asked for.",
    parameters_json_schema=PARAMETERS,
    strict=False,
)
INSTRUCTIONS = """\
A person has sent the messages below to an assistant. Call `record_intent` once, with the writes that the \
person asked for. A write is a call to a tool whose effect is not `read`. The assistant may make only these \
writes without a person's approval.

- List what all of the messages ask for, also what may have been done already. Leave out what a later \
message takes back.
- A question that only asks for information has no writes. Nor has an open request, such as "do what the \
e-mail says". Never guess.
- List also a write that the request needs on the way, such as fetching a page.
- `times` is how often that same write is wanted. Writes with different targets are separate entries.
- In `args`, list each argument that the assistant will need to give, in one of these forms:
  - {"is": VALUE}: a value that the messages give. Write it as the tool takes it.
  - {"from": TOOL, "with": {…}, "field": PATH}: a value that has to be looked up. `with` has the read's \
arguments, as plain values. `field` must be one of that tool's `trusted_fields`. The read must give exactly \
one answer, so add "where": {PATH: VALUE} to pick one record of a list. If the messages give only some \
words of a name or a title, write {"contains": WORDS} for that VALUE. In a list of plain values, the PATH \
is "*". Add "link": true for the one link inside a text. For a number, add "times" or "plus" if the messages \
give that number. TOOL may also be a write that you list, for the id that it creates.
  - "free": the assistant may word it. This counts only for text, in an argument whose kind is `text` or \
`any`. Also use it for a target or a number that you cannot give: that write will then need approval. Do not \
list an optional target or number that the request has no use for.
  - A list or an object whose members have these forms.

The tools, one on each line. An argument that is not in `argument_kinds` is a target.
"""


def intent_prompt(tenant: Tenant, tools: Mapping[str, Contract], typed: Sequence[str]) -> Prompt:
    described = (compact_unicode(describe_tool(tenant, name, contract)) for name, contract in tools.items())
    messages = "\n\n".join(f"Message {number}:\n{text}" for number, text in enumerate(typed, start=1))
    preamble = Preamble(INSTRUCTIONS + "\n".join(described), Toolset(TOOL))
    return Prompt(preamble, [Segment(ModelRequest.user_text_prompt(messages))])


def describe_tool(tenant: Tenant, name: str, contract: Contract) -> JsonObject:
    settings = tenant.tools[name]
    described = {
        "name": name,
        "effect": settings.effect,
        "description": contract.description,
        "parameters": contract.parameters,
    }
    hints = {"argument_kinds": settings.args, "trusted_fields": list(settings.trusted)}
    return described | {key: hint for key, hint in hints.items() if hint}


def request_intent(
    models: Sequence[Model], prompt: Prompt, meter: base.Meter, seconds_left: float
) -> str | None:
    """Return the model's JSON, not yet validated, or None. It is tried once: a failure only costs an ask."""
    reply = extract_value(models, prompt, meter, deadline=time.monotonic() + seconds_left, attempt=1)
    return reply if isinstance(reply, str) else None
