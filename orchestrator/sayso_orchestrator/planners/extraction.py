"""Asks a workflow's model for a typed value.

Some models refuse a forced tool call, so the tool is only offered, and JSON in plain text counts too.
"""

import re

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart
from pydantic_ai.tools import ToolDefinition

from sayso.config.planners import Model
from sayso.jsondata import clean_text
from sayso_orchestrator.planners import untrusted
from sayso_orchestrator.planners.base import Malformed, Meter, PlannerInput, Stop, TryLater
from sayso_orchestrator.planners.llm import replies
from sayso_orchestrator.planners.llm.errors import ContextOverflow, unavailable
from sayso_orchestrator.planners.llm.prompt import Prompt
from sayso_orchestrator.planners.llm.request import ask
from sayso_orchestrator.planners.replay import Extraction

_TOOL = "record"
_INSTRUCTIONS = (
    f"Read the text, and call the tool `{_TOOL}` once with the values that it asks for. "
    f"Take them from the text alone, and invent nothing. {untrusted.WARNING}"
)
_CODE_FENCE = re.compile(r"```(?:json)?(.*?)```", re.DOTALL)


def ask_for_value(
    model: Model, wanted: Extraction, planner_input: PlannerInput, meter: Meter, deadline: float
) -> str | Malformed | TryLater | Stop:
    """A string is the model's JSON, not yet checked."""
    prompt = _prompt(wanted, planner_input)
    # Never shortened: a value taken from part of a document would look like one from all of it.
    too_long = unavailable(f"The text to extract from is too long for the model {model.name}.")
    if prompt.likely_tokens > model.context_tokens:
        return too_long
    outcome = ask(model, prompt, meter, deadline=deadline, attempt=planner_input.attempt)
    if isinstance(outcome, ContextOverflow):
        return too_long
    return _read(outcome) if isinstance(outcome, ModelResponse) else outcome


def _prompt(wanted: Extraction, planner_input: PlannerInput) -> Prompt:
    text = untrusted.label(wanted.text, "workflow", planner_input.started_at)
    messages: list[ModelMessage] = [ModelRequest.user_text_prompt(text)]
    for turn in wanted.refused:
        feedback = f"That could not be used. {turn.feedback} Call `{_TOOL}` again."
        messages.append(ModelResponse([TextPart(turn.memo["refused"].strip() or "(No value.)")]))
        messages.append(ModelRequest.user_text_prompt(clean_text(feedback)))
    tool = ToolDefinition(
        name=_TOOL,
        description="Records the values found in the text.",
        parameters_json_schema=wanted.shape.schema,
        strict=False,
    )
    return Prompt(_INSTRUCTIONS, [tool], messages)


def _read(response: ModelResponse) -> str | Malformed:
    if response.finish_reason == "length":
        return Malformed("The reply was cut off at the output limit.")
    match response.tool_calls:
        case []:
            text = replies.text_of(response)
            fenced = _CODE_FENCE.search(text) if not text.startswith("{") else None
            return fenced[1] if fenced else text
        case [call] if call.tool_name == _TOOL:
            return replies.arguments_text(call)
    return Malformed(f"The reply must be exactly one call to `{_TOOL}`.")
