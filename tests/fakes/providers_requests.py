"""Reads a request to each of the three APIs, and finds what the real one would answer 400 to."""

import base64
import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass, field

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_ANTHROPIC_ID = re.compile(r"[A-Za-z0-9_-]+")


@dataclass
class Request:
    api: str
    body: dict
    headers: dict
    path: str = ""
    max_tokens: int | None = None
    tool_names: list[str] = field(default_factory=list)
    """The tools on offer."""
    user_texts: list[str] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)
    assistant_texts: list[str] = field(default_factory=list)
    tool_results: list[str] = field(default_factory=list)
    """In the order sent."""
    answered_calls: list[tuple[str, str, str]] = field(default_factory=list)
    """Each call's tool, its arguments as JSON, and the result that bears its id."""
    thoughts: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    _texts: list[str] = field(default_factory=list)
    _open: dict = field(default_factory=dict)
    _ids: set = field(default_factory=set)

    @property
    def text(self):
        """All of the prompt's text, with the tools' definitions."""
        return "\n".join(self._texts)

    def require(self, condition, fault):
        if not condition:
            self.faults.append(fault)

    def offer(self, tools):
        for tool in tools:
            name = tool["name"]
            self.require(_TOOL_NAME.fullmatch(name), f"invalid tool name {name!a}")
            self.require(name not in self.tool_names, f"tool names must be unique: {name!a}")
            self.tool_names.append(name)
            self._texts.append(json.dumps(tool, ensure_ascii=False))

    def add_text(self, role, content):
        for block in content if isinstance(content, list) else ():
            if url := block.get("image_url"):
                self.add_picture(
                    role, (url["url"] if isinstance(url, dict) else url).partition(";base64,")[2]
                )
        for text in _texts_of(content):
            self._texts.append(text)
            {"user": self.user_texts, "assistant": self.assistant_texts}.get(role, []).append(text)

    def add_picture(self, role, encoded):
        self.require(role == "user" and 0 < len(encoded) <= 5 * 2**20, "a picture is misplaced or too large")
        self.pictures.append(base64.b64decode(encoded))

    def add_call(self, call_id, tool, arguments):
        self.require(call_id, "a tool call has no id")
        self.require(call_id not in self._ids, f"duplicate tool call id {call_id!a}")
        self.require(_TOOL_NAME.fullmatch(tool), f"invalid tool name {tool!a}")
        self.require(isinstance(as_object(arguments), dict), "tool arguments are not a JSON object")
        self._ids.add(call_id)
        self._open[call_id] = (tool, arguments)
        self._texts.append(f"{tool} {arguments}")

    def add_result(self, call_id, content):
        text = "".join(_texts_of(content))
        self._texts.append(text)
        self.tool_results.append(text)
        if call_id in self._open:
            self.answered_calls.append((*self._open.pop(call_id), text))
        else:
            self.faults.append(f"the result for {call_id!a} answers no open tool call")

    def require_all_answered(self):
        self.require(not self._open, f"tool calls without a result: {list(self._open)!a}")
        self._open.clear()


def read_request(api, body, headers):
    request = Request(api, body, headers)
    {"chat": _read_chat, "responses": _read_responses, "anthropic": _read_anthropic}[api](request, body)
    request.require_all_answered()
    request.require(not re.search("[\ud800-\udfff]", request.text), "a string holds a lone surrogate")
    return request


def as_object(arguments):
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def sign(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def sign_thinking(thinking, body, position):
    """Recent Claude models bind a thinking block to everything that came before it."""
    before = [
        (message["role"], block)
        for message in body["messages"][:position]
        for block in _blocks_of(message)
        if block["type"] != "thinking"
    ]
    return sign(thinking, body.get("system"), body.get("tools"), before)


def _read_chat(request, body):
    request.require(not {"max_tokens", "max_completion_tokens"} <= body.keys(), "two output caps are set")
    request.require(body.get("tools") != [], "tools may not be an empty array")
    request.max_tokens = body.get("max_tokens", body.get("max_completion_tokens"))
    request.offer(tool["function"] for tool in body.get("tools", ()))
    for message in body["messages"]:
        if message["role"] == "tool":
            request.add_result(message["tool_call_id"], message["content"])
            continue
        request.require_all_answered()
        request.require(message.get("content") or message.get("tool_calls"), "a message is empty")
        request.add_text(message["role"], message.get("content"))
        if "reasoning" in message:
            request.thoughts.append(message["reasoning"])
        for each in message.get("tool_calls", ()):
            request.add_call(each["id"], each["function"]["name"], each["function"]["arguments"])


def _read_responses(request, body):
    request.max_tokens = body.get("max_output_tokens")
    request.require(request.max_tokens is None or request.max_tokens >= 16, "max_output_tokens is below 16")
    request.offer(body.get("tools", ()))
    request.add_text("system", body.get("instructions"))
    items = body["input"]
    ids = Counter(item["id"] for item in items if item.get("id"))
    request.require(all(count == 1 for count in ids.values()), "duplicate item id")
    for item, following in zip(items, [*items[1:], {}], strict=True):
        # The stand-in names an item after the reasoning that led to it.
        reasoning = (item.get("id") or "").partition("_after_")[2]
        request.require(not reasoning or reasoning in ids, "an item came without its reasoning item")
        match item.get("type", "message"):
            case "message":
                if item["role"] != "assistant":
                    request.require_all_answered()
                request.add_text(item["role"], item["content"])
            case "function_call":
                request.add_call(item["call_id"], item["name"], item["arguments"])
            case "function_call_output":
                request.add_result(item["call_id"], item["output"])
            case "reasoning":
                thought = "".join(_texts_of(item["summary"]))
                request.thoughts.append(thought)
                request.require(item.get("encrypted_content") == sign(thought), "reasoning was altered")
                request.require(
                    following.get("type") == "function_call" or following.get("role") == "assistant",
                    "a reasoning item came without its following item",
                )


def _read_anthropic(request, body):
    request.max_tokens = body["max_tokens"]
    request.offer(body.get("tools", ()))
    request.add_text("system", body.get("system"))
    messages = body["messages"]
    request.require(messages[0]["role"] == messages[-1]["role"] == "user", "a user must begin and end")
    for position, message in enumerate(messages):
        blocks = _blocks_of(message)
        request.require(blocks, "a message is empty")
        while blocks and blocks[0]["type"] == "tool_result":
            request.add_result(blocks[0]["tool_use_id"], blocks[0]["content"])
            blocks = blocks[1:]
        request.require_all_answered()
        for block in blocks:
            match block["type"]:
                case "text":
                    request.require(block["text"].strip(), "a text block is blank")
                    request.add_text(message["role"], block["text"])
                case "image":
                    request.add_picture(message["role"], block["source"]["data"])
                case "tool_use":
                    request.require(_ANTHROPIC_ID.fullmatch(block["id"]), "invalid tool_use id")
                    request.add_call(block["id"], block["name"], json.dumps(block["input"]))
                case "thinking":
                    request.thoughts.append(block["thinking"])
                    request.require(
                        block["signature"] == sign_thinking(block["thinking"], body, position),
                        "a thinking block was altered, or what came before it",
                    )
                case other:
                    request.faults.append(f"a {other} block is out of place")


def _blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _texts_of(content):
    return (
        [content]
        if isinstance(content, str)
        else [block["text"] for block in content or () if "image_url" not in block]
    )
