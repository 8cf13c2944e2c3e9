"""Writes a reply the way each API does."""

import json
import uuid
from dataclasses import replace

from tests.fakes.providers_clouds import bedrock_response, google_response
from tests.fakes.providers_requests import as_object, sign, sign_thinking

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
# Anthropic tells these apart by their wording.
_ANTHROPIC_ERRORS = {
    "context_length_exceeded": (400, "prompt is too long: 250000 tokens > 200000 maximum"),
    "insufficient_quota": (400, "Your credit balance is too low to access the Anthropic API."),
}


def error_response(api, failure):
    """The status and the body."""
    status, message = failure.status, failure.message
    if failure.metadata:
        return status, {"error": {"code": status, "message": message, "metadata": failure.metadata}}
    if api != "anthropic":
        kind = _ERROR_TYPES.get(status, "server_error")
        return status, {"error": {"message": message, "type": kind, "param": None, "code": failure.code}}
    status, message = _ANTHROPIC_ERRORS.get(failure.code, (status, message))
    error = {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}
    if failure.code and failure.code not in _ANTHROPIC_ERRORS:
        error["details"] = {"error_code": failure.code}
    return status, {"type": "error", "error": error}


def json_response(request, message):
    write = {
        "chat": _chat,
        "responses": _responses,
        "anthropic": _anthropic,
        "bedrock": bedrock_response,
        "google": google_response,
    }[request.api]
    return write(request, _counted(request, message))


def event_stream(request, message):
    stream = {"chat": _chat_events, "responses": _responses_events, "anthropic": _anthropic_events}
    events = stream[request.api](json_response(request, message), message)
    if request.api == "chat":
        return "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _counted(request, message):
    written = len(message.text) + sum(len(each.tool + each.arguments) for each in message.tool_calls)
    natural = written // 4 + 1
    cap = request.max_tokens or float("inf")
    if message.output_tokens is None and natural > cap:
        message = replace(message, text=message.text[: cap * 4], ending="length")
    output = message.output_tokens
    if output is None:
        output = (request.max_tokens or natural) if message.ending == "length" else natural
    read = len(request.text) // 4 + 1 if message.input_tokens is None else message.input_tokens
    return replace(message, input_tokens=read, output_tokens=min(output, cap))


def _fresh(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _id_of(tool_call, key, prefix):
    return {} if tool_call.id == "" else {key: tool_call.id or _fresh(prefix)}


def _chat(request, message):
    reply = {"role": "assistant", "content": message.text or None}
    if message.thinking:
        reply["reasoning"] = message.thinking
    if message.ending == "refusal":
        reply["refusal"] = "I cannot help with that."
    if message.tool_calls:
        reply["tool_calls"] = [
            _id_of(each, "id", "call")
            | {"type": "function", "function": {"name": each.tool, "arguments": each.arguments}}
            for each in message.tool_calls
        ]
    finish = "length" if message.ending == "length" else "tool_calls" if message.tool_calls else "stop"
    usage = {
        "prompt_tokens": message.input_tokens,
        "prompt_tokens_details": {
            "cached_tokens": message.cache_read_tokens,
            "cache_write_tokens": message.cache_write_tokens,
        },
        "completion_tokens": message.output_tokens,
        "total_tokens": message.input_tokens + message.output_tokens,
    }
    return {
        "id": _fresh("chatcmpl"),
        "object": "chat.completion",
        "provider": "Stand-in",  # OpenRouter's
        "created": 1_790_000_000,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": reply, "finish_reason": finish}],
        "usage": usage if message.reports_usage else None,
    }


def _chat_events(whole, _message):
    [choice] = whole["choices"]
    delta = choice["message"]
    for index, each in enumerate(delta.get("tool_calls", ())):
        each["index"] = index
    chunk = whole | {"object": "chat.completion.chunk", "usage": None}
    yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield chunk | {"choices": [], "usage": whole["usage"]}


def _responses(request, message):
    output, suffix, content = [], "", []
    if message.thinking:
        summary = [{"type": "summary_text", "text": message.thinking}]
        encrypted = sign(message.thinking)
        output = [
            {"type": "reasoning", "id": _fresh("rs"), "summary": summary, "encrypted_content": encrypted}
        ]
        suffix = f"_after_{output[0]['id']}"
    if message.text:
        content.append({"type": "output_text", "text": message.text, "annotations": []})
    if message.ending == "refusal":
        content.append({"type": "refusal", "refusal": "I cannot help with that."})
    if content:
        item = {"type": "message", "id": _fresh("msg") + suffix, "role": "assistant", "status": "completed"}
        output.append(item | {"content": content})
    for each in message.tool_calls:
        item = {"type": "function_call", "id": _fresh("fc") + suffix, "name": each.tool}
        output.append(item | {"arguments": each.arguments} | _id_of(each, "call_id", "call"))
    usage = {
        "input_tokens": message.input_tokens,
        "input_tokens_details": {"cached_tokens": message.cache_read_tokens},
        "output_tokens": message.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": message.input_tokens + message.output_tokens,
    }
    is_cut = message.ending == "length"
    return {
        "id": _fresh("resp"),
        "object": "response",
        "created_at": 1_790_000_000,
        "model": request.body["model"],
        "status": "incomplete" if is_cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage if message.reports_usage else None,
    }


def _responses_events(whole, _message):
    events = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        opened = item | {"content": []} if item["type"] == "message" else item
        events.append({"type": "response.output_item.added", "item": opened} | place)
        for position, part in enumerate(item.get("content", ())):
            delta = {"delta": part.get("text") or part["refusal"], "content_index": position, "logprobs": []}
            events.append({"type": f"response.{part['type']}.delta"} | delta | place)
        events.append({"type": "response.output_item.done", "item": item} | place)
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def _anthropic(request, message):
    content = []
    if message.thinking:
        signature = sign_thinking(message.thinking, request.body, len(request.body["messages"]))
        content.append({"type": "thinking", "thinking": message.thinking, "signature": signature})
    if message.text:
        content.append({"type": "text", "text": message.text})
    for each in message.tool_calls:
        # Unstreamed, this API has no way to carry arguments that do not parse.
        block = {"type": "tool_use", "name": each.tool, "input": as_object(each.arguments) or {}}
        content.append(block | _id_of(each, "id", "toolu"))
    done = "tool_use" if message.tool_calls else "end_turn"
    usage = {
        "input_tokens": message.uncached_tokens,
        "cache_read_input_tokens": message.cache_read_tokens,
        "cache_creation_input_tokens": message.cache_write_tokens,
        "output_tokens": message.output_tokens,
    }
    return {
        "id": _fresh("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": {"length": "max_tokens", "refusal": "refusal"}.get(message.ending, done),
        "stop_sequence": None,
        "usage": usage if message.reports_usage else dict.fromkeys(usage, 0),
    }


def _anthropic_events(whole, message):
    opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
    yield {"type": "message_start", "message": whole | opening}
    tool_calls = iter(message.tool_calls)
    for index, block in enumerate(whole["content"]):
        if block["type"] == "tool_use":
            blank = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": next(tool_calls).arguments}]
        else:
            blank = {key: "" for key in block if key != "type"}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in blank]
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}
