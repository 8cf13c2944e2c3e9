"""Planning with a model: an agent's steps, and the values that a workflow extracts.

Importing this module loads pydantic-ai, so it is imported only where a model is used.
"""

import re
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
from pydantic_ai.tools import ToolDefinition

from sayso.config.model import Limits
from sayso.config.planners import Model
from sayso.jsondata import JsonObject, clean_text
from sayso.models import HANDOFF, Turn
from sayso_orchestrator.planners import base, untrusted
from sayso_orchestrator.planners.llm import markup, request
from sayso_orchestrator.planners.llm.compaction import after_refusal, fit_context
from sayso_orchestrator.planners.llm.errors import UNREADABLE_CALL, ContextOverflow, unavailable
from sayso_orchestrator.planners.llm.fallback import first_available
from sayso_orchestrator.planners.llm.request import Measurement, Preamble, Prompt, Segment, Toolset
from sayso_orchestrator.planners.llm.transcript import (
    Compaction,
    Transcript,
    arguments_text,
    is_readable,
    proposed_calls,
    reply_text,
    stored_reply,
)

_EXTRACTION_TOOL = "record"
_EXTRACTION_INSTRUCTIONS = (
    f"Read the text, and call the tool `{_EXTRACTION_TOOL}` once with the values that it asks for. "
    f"Take them from the text alone, and invent nothing. {untrusted.WARNING}"
)
_CODE_FENCE = re.compile(r"```(?:json)?(.*?)```", re.DOTALL)
WRITTEN_CALL = (
    "You wrote a tool call as text, so nothing was run. Make it as a real tool call. "
    "If you only meant to quote it, describe it in words."
)


@dataclass(frozen=True)
class AgentPlanner:
    """Plans each step with one request to a model."""

    instructions: str
    models: Sequence[Model]
    """The agent's model, and its fallback if it has one."""
    limits: Limits

    def propose(self, planner_input: base.PlannerInput, meter: base.Meter) -> base.Proposal:
        deadline = time.monotonic() + planner_input.seconds_left
        if not is_readable(planner_input):
            return unavailable("This run was begun by another version of Sayso. Please ask again.")
        first, *others = self.models
        models = [first, *(model for model in others if model.pictures or not planner_input.pictures)]
        return first_available(
            models, planner_input.attempt, lambda model: self._ask(model, planner_input, meter, deadline)
        )

    def _ask(
        self, model: Model, planner_input: base.PlannerInput, meter: base.Meter, deadline: float
    ) -> base.Proposal:
        transcript = Transcript(planner_input, self.instructions, self.limits.result_bytes_shown)
        compaction, prompt = fit_context(transcript, model.context_tokens)
        outcome = request.send(model, prompt, meter, deadline=deadline, attempt=planner_input.attempt)

        if isinstance(outcome, ContextOverflow):
            if shorter := after_refusal(transcript, compaction, prompt.size):
                # The provider's limit can be stored only in a memo, so this costs a step.
                return base.Calls((), transcript.memo(shorter))
            return unavailable(f"The question and the tools are too long for the model {model.name}.")
        if isinstance(outcome, base.Malformed):
            return base.Malformed(outcome.feedback, transcript.memo(compaction))
        if not isinstance(outcome, ModelResponse):
            return outcome
        memo = transcript.memo(compaction)
        if request.reports_usage(outcome):
            usage = outcome.usage
            measured = Measurement(prompt.size, usage.input_tokens, usage.output_tokens, model.name)
            memo["measured"] = asdict(measured)
        return self._proposal(outcome, prompt.preamble, transcript, compaction, memo)

    def _proposal(
        self,
        response: ModelResponse,
        preamble: Preamble,
        transcript: Transcript,
        compaction: Compaction,
        memo: JsonObject,
    ) -> base.Proposal:
        if response.finish_reason == "length":
            return base.Malformed(
                "Your reply was cut off at the output limit and was not used. Be briefer.", memo
            )
        if calls := proposed_calls(response, preamble):
            if any(markup.has_marker(call.tool, preamble.schemas) for call in calls):
                return base.Malformed(UNREADABLE_CALL.feedback, memo)
            reply = stored_reply(response, transcript.call_ids, self.limits)
            coverage = transcript.coverage(compaction) if calls[0].tool == HANDOFF else None
            return base.Calls(calls, memo | {"reply": reply}, coverage)
        if text := reply_text(response):
            if markup.is_written_call(text, preamble.schemas):
                return base.Malformed(WRITTEN_CALL, memo)
            return base.Answer(text, memo, transcript.coverage(compaction))
        return base.Malformed("Your reply was empty. Call a tool, or answer the question.", memo)


def extract_value(
    models: Sequence[Model], prompt: Prompt, meter: base.Meter, *, deadline: float, attempt: int
) -> str | base.Malformed | base.TryLater | base.Stop:
    """Send a prompt that offers one tool. A returned string is the model's JSON, not yet validated."""
    # The prompt is sent once, so writing it to the provider's cache would only cost more.
    uncached = [model.model_copy(update={"prompt_cache": False}) for model in models]
    return first_available(uncached, attempt, lambda model: _extract(model, prompt, meter, deadline, attempt))


def _extract(
    model: Model, prompt: Prompt, meter: base.Meter, deadline: float, attempt: int
) -> str | base.Malformed | base.TryLater | base.Stop:
    # Never shortened: a value taken from part of a document would look like one from all of it.
    too_long = unavailable(f"The text to extract from is too long for the model {model.name}.")
    if prompt.likely_tokens > model.context_tokens:
        return too_long
    outcome = request.send(model, prompt, meter, deadline=deadline, attempt=attempt)
    if isinstance(outcome, ContextOverflow):
        return too_long
    return _extracted_json(outcome, prompt.preamble) if isinstance(outcome, ModelResponse) else outcome


def extraction_prompt(schema: JsonObject, labelled_text: str, refused: Sequence[Turn]) -> Prompt:
    """Build a prompt for a value that fits the schema, with feedback on each earlier, refused value.

    Some models refuse a forced tool call, so the tool is only offered, and JSON in plain text counts too.
    """
    segments = [Segment(ModelRequest.user_text_prompt(labelled_text))]
    for turn in refused:
        value = ModelResponse([TextPart(turn.memo["refused"].strip() or "(No value.)")])
        feedback = f"That could not be used. {turn.feedback} Call `{_EXTRACTION_TOOL}` again."
        segments.append(Segment(value, ModelRequest.user_text_prompt(clean_text(feedback))))
    tool = ToolDefinition(
        name=_EXTRACTION_TOOL,
        description="Records the values found in the text.",
        parameters_json_schema=schema,
        strict=False,
    )
    return Prompt(Preamble(_EXTRACTION_INSTRUCTIONS, Toolset(tool)), segments)


def _extracted_json(response: ModelResponse, preamble: Preamble) -> str | base.Malformed:
    [(tool, schema)] = preamble.schemas.items()
    if response.finish_reason == "length":
        return base.Malformed("The reply was cut off at the output limit.")
    match response.tool_calls:
        case []:
            text = reply_text(response)
            if markup.is_written_call(text, [tool], may_be_data=True):
                return base.Malformed(WRITTEN_CALL)
            fenced = _CODE_FENCE.search(text) if not text.startswith("{") else None
            return schema.restore(fenced[1] if fenced else text)
        case [call] if call.tool_name == tool:
            return schema.restore(arguments_text(call))
    return base.Malformed(f"The reply must be exactly one call to `{tool}`.")
