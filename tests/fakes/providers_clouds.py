"""Reads requests to Bedrock's Converse and Google's generateContent, and writes their replies."""

import base64
import json
import re
import uuid

from tests.fakes.providers_requests import Request, as_object, sign

_BEDROCK_ID = re.compile(r"[A-Za-z0-9_.:-]{1,64}")
_BEDROCK_ERRORS = {
    400: "ValidationException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}
_GOOGLE_ERRORS = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
# Google documents these for calls that another model made.
_NO_SIGNATURE = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")


def read_cloud_request(api, body, headers):
    request = Request(api, body, headers)
    {"bedrock": _read_bedrock, "google": _read_google}[api](request, body)
    request.require_all_answered()
    return request


def cloud_error(api, failure):
    """The body and the headers."""
    if api == "bedrock":
        kind = _BEDROCK_ERRORS.get(failure.status, "InternalServerException")
        return {"message": failure.message}, {"x-amzn-errortype": kind}
    status = _GOOGLE_ERRORS.get(failure.status, "INTERNAL")
    return {"error": {"code": failure.status, "message": failure.message, "status": status}}, {}


def _require_alternation(request, messages, model_role):
    roles = [message["role"] for message in messages]
    request.require(roles == ["user", model_role] * (len(roles) // 2) + ["user"], "roles must alternate")


def _read_bedrock(request, body):
    request.max_tokens = body["inferenceConfig"]["maxTokens"]
    request.offer(
        tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", ()) if "toolSpec" in tool
    )
    request.add_text("system", [block for block in body["system"] if "text" in block])
    request.require(json.dumps(body).count('"cachePoint":') <= 4, "more than four cache points")
    _require_alternation(request, body["messages"], "assistant")
    for message in body["messages"]:
        for result in (block["toolResult"] for block in message["content"] if "toolResult" in block):
            request.add_result(result["toolUseId"], result["content"])
        request.require_all_answered()
        for block in message["content"]:
            match block:
                case {"text": text}:
                    request.require(text.strip(), "a text block is blank")
                    request.add_text(message["role"], text)
                case {"image": image}:
                    request.add_picture(message["role"], image["source"]["bytes"])
                case {"toolUse": use}:
                    request.require("toolConfig" in body, "toolUse needs a toolConfig")
                    request.require(_BEDROCK_ID.fullmatch(use["toolUseId"]), "invalid toolUseId")
                    request.add_call(use["toolUseId"], use["name"], json.dumps(use["input"]))
                case {"reasoningContent": {"reasoningText": thought}}:
                    request.thoughts.append(thought["text"])
                    request.require(thought["signature"] == sign(thought["text"]), "reasoning was altered")


def bedrock_response(_request, message):
    content = []
    if message.thinking:
        thought = {"text": message.thinking, "signature": sign(message.thinking)}
        content.append({"reasoningContent": {"reasoningText": thought}})
    if message.text:
        content.append({"text": message.text})
    for each in message.tool_calls:
        call_id = each.id or f"tooluse_{uuid.uuid4().hex[:20]}"
        content.append(
            {"toolUse": {"toolUseId": call_id, "name": each.tool, "input": as_object(each.arguments)}}
        )
    done = "tool_use" if message.tool_calls else "end_turn"
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": {"length": "max_tokens", "refusal": "guardrail_intervened"}.get(message.ending, done),
        "usage": {
            "inputTokens": message.uncached_tokens,
            "cacheReadInputTokens": message.cache_read_tokens,
            "cacheWriteInputTokens": message.cache_write_tokens,
            "outputTokens": message.output_tokens,
            "totalTokens": message.input_tokens + message.output_tokens,
        },
        "metrics": {"latencyMs": 1},
    }


def _read_google(request, body):
    request.max_tokens = body["generationConfig"]["maxOutputTokens"]
    request.offer(each for tool in body.get("tools", ()) for each in tool["functionDeclarations"])
    request.add_text("system", body["systemInstruction"]["parts"])
    _require_alternation(request, body["contents"], "model")
    waiting = []
    for position, content in enumerate(body["contents"]):
        role = "assistant" if content["role"] == "model" else "user"
        # Vertex AI has no ids, so a result belongs to the call in the same place.
        for result in (part["functionResponse"] for part in content["parts"] if "functionResponse" in part):
            call_id, tool = waiting.pop(0)
            request.require(tool == result["name"], "a result is out of order")
            request.add_result(call_id, json.dumps(result["response"], ensure_ascii=False))
        request.require_all_answered()
        for part in content["parts"]:
            match part:
                case {"thought": True, "text": text}:
                    request.thoughts.append(text)
                case {"text": text}:
                    request.add_text(role, text)
                case {"inlineData": picture}:
                    request.add_picture(role, base64.b64encode(base64.urlsafe_b64decode(picture["data"])))
                case {"functionCall": call}:
                    signature = base64.urlsafe_b64decode(part.get("thoughtSignature", "")).decode()
                    is_signed = signature in (sign(call["name"], call["args"]), *_NO_SIGNATURE)
                    request.require(waiting or is_signed, "a step's first call lacks its thought signature")
                    waiting.append((f"{position}-{len(waiting)}", call["name"]))
                    request.add_call(*waiting[-1], json.dumps(call["args"]))


def google_response(_request, message):
    parts = [{"text": message.thinking, "thought": True}] if message.thinking else []
    if message.text:
        parts.append({"text": message.text})
    for number, each in enumerate(message.tool_calls):
        arguments = as_object(each.arguments)
        parts.append({"functionCall": {"name": each.tool, "args": arguments}})
        if number == 0:
            parts[-1]["thoughtSignature"] = base64.b64encode(sign(each.tool, arguments).encode()).decode()
    thought_tokens = message.output_tokens // 2  # billed as output, but counted apart
    usage = {
        "promptTokenCount": message.input_tokens,
        "cachedContentTokenCount": message.cache_read_tokens,
        "candidatesTokenCount": message.output_tokens - thought_tokens,
        "thoughtsTokenCount": thought_tokens,
        "totalTokenCount": message.input_tokens + message.output_tokens,
    }
    if message.ending == "refusal":
        return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": usage}
    finish = "MAX_TOKENS" if message.ending == "length" else "STOP"
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": finish}
    return {"candidates": [candidate], "usageMetadata": usage, "responseId": uuid.uuid4().hex}
