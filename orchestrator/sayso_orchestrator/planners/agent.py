"""A model as planner: one request for each step."""

import time
from dataclasses import asdict, dataclass

from pydantic_ai.messages import ModelResponse

from sayso.config.model import Limits
from sayso.config.planners import Model
from sayso.jsondata import JsonObject
from sayso_orchestrator.planners.base import Answer, Calls, Malformed, Meter, PlannerInput, Proposal
from sayso_orchestrator.planners.llm import replies
from sayso_orchestrator.planners.llm.compaction import after_refusal, within_context
from sayso_orchestrator.planners.llm.errors import ContextOverflow, unavailable
from sayso_orchestrator.planners.llm.prompt import Measurement
from sayso_orchestrator.planners.llm.request import ask, reports_usage
from sayso_orchestrator.planners.llm.transcript import Transcript, is_readable


@dataclass(frozen=True)
class AgentPlanner:
    instructions: str
    model: Model
    limits: Limits

    def propose(self, planner_input: PlannerInput, meter: Meter) -> Proposal:
        deadline = time.monotonic() + planner_input.seconds_left
        if not is_readable(planner_input.turns):
            return unavailable("This run was begun by another version of Sayso. Please ask again.")
        transcript = Transcript(planner_input, self.instructions, self.limits.result_bytes_shown)
        shortening, prompt = within_context(transcript, self.model.context_tokens)
        outcome = ask(self.model, prompt, meter, deadline=deadline, attempt=planner_input.attempt)

        if isinstance(outcome, ContextOverflow):
            if shorter := after_refusal(transcript, shortening, prompt.size):
                # Only a memo outlives the step, so learning the provider's limit takes one.
                return Calls((), transcript.memo(shorter))
            return unavailable(f"The question and the tools are too long for the model {self.model.name}.")
        if not isinstance(outcome, ModelResponse):
            return outcome
        memo = transcript.memo(shortening)
        if reports_usage(outcome):
            usage = outcome.usage
            memo["measured"] = asdict(Measurement(prompt.size, usage.input_tokens, usage.output_tokens))
        return self._read(outcome, transcript, memo)

    def _read(self, response: ModelResponse, transcript: Transcript, memo: JsonObject) -> Proposal:
        if response.finish_reason == "length":
            return Malformed("Your reply was cut off at the output limit and was not used. Be briefer.", memo)
        if calls := replies.proposed_calls(response):
            return Calls(calls, memo | {"reply": replies.store(response, transcript.call_ids, self.limits)})
        if text := replies.text_of(response):
            return Answer(text, memo)
        return Malformed("Your reply was empty. Call a tool, or answer the question.", memo)
