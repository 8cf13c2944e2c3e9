"""Says in plain words why a run stopped early, and what it had found and changed by then."""

from collections.abc import Mapping, Sequence

from sayso.config.model import Config
from sayso.config.tools import Tool
from sayso.jsondata import Json, JsonObject, readable, shorten
from sayso.messages import Translator, translator_for
from sayso.models import Call, RunState, StopReason
from sayso.policy.gate import NOT_ALLOWED
from sayso.results.selection import selected

_MOST_FINDINGS = 8
_ARGUMENTS_LENGTH = 120
_RESULT_LENGTH = 400


def explain_stop(
    config: Config, state: RunState, reason: StopReason, detail: str | None, *, with_findings: bool = True
) -> str:
    say, tenant = translator_for(config, state.run.tenant), config.tenants.get(state.run.tenant)
    tools = tenant.tools if tenant else {}
    steps_before = state.run.mandate["steps_before"] if state.run.mandate else 0
    why = say(f"stop_{reason}", max_steps=state.run.max_steps + steps_before)
    # A workflow that does not catch a denial passes on the gate's sentence, which adds nothing to ours.
    parts = [f"{why} {detail}" if detail and detail != NOT_ALLOWED else why]
    if not with_findings:
        return "\n\n".join([*parts, say("findings_left_out")])
    done = [call for call in state.calls if call.status.has_result]
    findings = list(dict.fromkeys(_lines(say, state, tools, [call for call in done if not call.is_write])))
    changes = _lines(say, state, tools, [call for call in done if call.is_write])
    unsettled = _lines(say, state, tools, [call for call in state.calls if _is_unsettled(call)])
    if findings:
        left_out = len(findings) - _MOST_FINDINGS
        more = [f"- {say('found_more', count=left_out)}"] if left_out > 0 else []
        parts.append("\n".join([say("found_so_far"), *findings[-_MOST_FINDINGS:], *more]))
    elif not changes:
        parts.append(say("found_nothing"))
    for heading, lines in (("changed_so_far", changes), ("unsettled_so_far", unsettled)):
        if lines:
            parts.append("\n".join([say(heading), *lines]))
    return "\n\n".join(parts)


def in_brief(value: Json, length: int) -> str:
    """A value on one line, without JSON's punctuation."""
    return shorten(" ".join(_flatten(value, length).split()), length)


def own_arguments(tools: Mapping[str, Tool], state: RunState, call: Call) -> JsonObject:
    """Return a call's arguments without the `fixed` ones, which a model must not see."""
    arguments = state.arguments(call)
    if call.tool not in tools or not isinstance(arguments, dict):
        return {}
    return {name: value for name, value in arguments.items() if name not in tools[call.tool].fixed}


def result_for_models(tools: Mapping[str, Tool], state: RunState, call: Call) -> Json:
    """Return a call's result without the fields that its tool's `select` leaves out."""
    paths = tools[call.tool].select if call.tool in tools and call.status.has_result else None
    return selected(state.result(call), paths or ())


def _is_unsettled(call: Call) -> bool:
    return call.status.is_open or call.possibly_done


def _lines(say: Translator, state: RunState, tools: Mapping[str, Tool], shown: Sequence[Call]) -> list[str]:
    lines = []
    for call in shown:
        arguments = own_arguments(tools, state, call)
        line = f"- {call.tool}" + (f" ({in_brief(arguments, _ARGUMENTS_LENGTH)})" if arguments else "")
        if not _is_unsettled(call):
            # The model of a follow-up is shown these lines.
            result = result_for_models(tools, state, call)
            line += f": {in_brief(result, _RESULT_LENGTH) or say('empty_result')}"
        lines.append(line)
    return lines


def _flatten(value: Json, length: int) -> str:
    if isinstance(value, dict):
        present = [(key, item) for key, item in value.items() if item is not None][:length]
        return ", ".join(f"{key} {_flatten(item, length)}" for key, item in present)
    if isinstance(value, list):
        return "; ".join(_flatten(item, length) for item in value[:length] if item is not None)
    return "" if value is None else readable(value)[: length * 2]
