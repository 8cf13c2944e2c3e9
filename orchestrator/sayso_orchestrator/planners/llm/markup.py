"""Recognises a chat template's markup, which a server leaves in a reply when it fails to parse it.

A call that is found this way is never run: the text could be a quotation of what an outsider wrote.
"""

import json
import re
from collections.abc import Collection

from sayso.jsondata import Json

# Each opening mark of reasoning, and its closing mark.
_REASONING = {
    **{
        f"<{tag}>": f"</{tag}>"
        for tag in ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")
    },
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "Here is my thought process:": "Here is my response:",
}
_TAGS = {opening: closing for opening, closing in _REASONING.items() if " " not in opening}
_OPENING = re.compile(rf"\s*({'|'.join(map(re.escape, _REASONING))})")
_TAG = re.compile("|".join(map(re.escape, [*_TAGS, *_TAGS.values()])))
_MID_SENTENCE = re.compile(r"\w \0[,.]? [a-z]|[\"']\0[\"']")
# gpt-oss writes channels. A server that drops special tokens leaves only the words between them.
_CHANNEL = re.compile(r"<\|channel\|>(?:analysis|commentary|final)|<\|end\|><\|start\|>assistant")
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final(?: ?<\|constrain\|>\w+)?<\|message\|>")
_BARE_CHANNELS = re.compile(r"analysis.*?assistant(?:final|(?=commentary to=))", re.DOTALL)
_ANSWER_START = re.compile(r"<\|(?:START_RESPONSE|begin_of_solution)\|>")
_ANSWER_ENDS = (
    "<|return|>",
    "<|end|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|END_RESPONSE|>",
    "<|end_of_solution|>",
)

_INLINE_CODE = re.compile(r"(?<!`)`[^`\n]+`(?!`)")
_FENCED = re.compile(r"```.*?```", re.DOTALL)
_WHOLE_FENCE = re.compile(r"```\w*+(.*)```", re.DOTALL)
_CALL_MARK = re.compile(
    r"(?:<(?:\w{1,20}:)?(?:tool_calls?|function_calls?|tool_use|TOOLCALL)>|\[TOOL_(?:CALLS|REQUEST)\])"
    r"(?:\w| *+(?:[\n{\[<]|$))"
    r"|<(?:function|parameter)=[\w.-]+>|<(?:invoke|function) name=|```tool_(?:code|call)"
    r"|<\|(?:python_tag|START_ACTION|tool_calls?(?:_section)?(?:_begin|_start)?)\|?>"
    r"|<\uff5c(?:tool▁calls?▁begin|DSML)\uff5c|\bto=functions\."
)
_NAME_KEYS = ("name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_NAME_FIELD = re.compile(rf"""["'](?:{"|".join(_NAME_KEYS)})["']\s*:\s*["'](?:functions\.)?([\w-]+)["']""")
_ARGUMENTS_FIELD = re.compile(rf"""["'](?:{"|".join(_ARGUMENT_KEYS)})["']\s*:""")
_CALL_AS_CODE = re.compile(r"\[?([\w-]+)(?:\((?:\w+ ?=.*|\{.*)?\)| ?\{.*\})\]?", re.DOTALL)

_MARK_IN_NAME = re.compile(r"<[|\uff5c]|\|>|</?(?:tool_call|arg_\w+|function|parameter|think)|\[[A-Z_]+\]")
_NAME_PREFIX = re.compile(r"(?:to=)?(?:functions|default_api)[.:]")
_NAME_SUFFIX = re.compile(r"(?::\d{1,4}|(?:channel)?(?:commentary|analysis)(?:json)?| ?json)$")


def without_reasoning(text: str) -> str:
    """Return the answer that follows any reasoning. It is empty if the reasoning never ends."""
    if _as_json(text) is not None:
        return text
    if _CHANNEL.search(_without_code(text)):
        *before, last = _FINAL_CHANNEL.split(text)
        text = last if before else ""
    elif channels := _BARE_CHANNELS.match(text):
        text = text[channels.end() :]
    start = _end_of_unopened_reasoning(text)
    while opening := _OPENING.match(text, start):
        closing = _REASONING[opening[1]]
        if (end := text.find(closing, opening.end())) < 0:
            return "" if opening[1] in _TAGS else text
        start = end + len(closing)
    answer = text[start:].strip()
    if wrapper := _ANSWER_START.match(answer):
        answer = answer[wrapper.end() :]
    for mark in _ANSWER_ENDS:
        answer = answer.removesuffix(mark)
    return answer.strip()


def _end_of_unopened_reasoning(text: str) -> int:
    """Return where reasoning ends whose opening mark was in the prompt, as many templates have it, or 0."""
    for tag in _TAG.finditer(_without_code(text)):
        if tag[0] in _TAGS:
            break
        # A sentence that only mentions the mark must keep its first half.
        around = f"{text[max(tag.start() - 2, 0) : tag.start()]}\0{text[tag.end() : tag.end() + 3]}"
        if not _MID_SENTENCE.search(around):
            return tag.end()
    return 0


def _without_code(text: str) -> str:
    """Blank out Markdown's code, where a mark is only quoted. Positions stay the same."""
    for code in (_FENCED, _INLINE_CODE):
        text = code.sub(lambda found: " " * len(found[0]), text)
    return text


def is_written_call(text: str, tools: Collection[str], *, may_be_data: bool = False) -> bool:
    """Return True if the text holds a tool call.

    With `may_be_data`, JSON that has a call's shape counts only if it names one of the tools.
    """
    fence = _WHOLE_FENCE.fullmatch(text)
    content = fence[1].strip() if fence else text
    if (value := _as_json(content)) is not None:
        return any(_is_call(each, tools, may_be_data) for each in _candidates(value))
    if (code := _CALL_AS_CODE.fullmatch(content)) and code[1] in tools:
        return True
    prose = _INLINE_CODE.sub("", text)
    names_tool = any(name in tools for name in _NAME_FIELD.findall(prose))
    return bool(_CALL_MARK.search(prose) or (names_tool and _ARGUMENTS_FIELD.search(prose)))


def _as_json(text: str) -> Json:
    try:
        return json.loads(text) if text.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _candidates(value: Json) -> list[Json]:
    """Return what may be calls in a value, without the wrappers that the APIs put around them."""
    if isinstance(value, dict):
        value = value.get("tool_calls") or value.get("tool_call") or value.get("function_call") or value
    return [
        item["function"] if isinstance(item.get("function"), dict) else item
        for item in (value if isinstance(value, list) else [value])
        if isinstance(item, dict)
    ]


def _is_call(value: Json, tools: Collection[str], may_be_data: bool) -> bool:
    name = next((value[key] for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
    if name in tools:
        return any(key in value for key in _ARGUMENT_KEYS)
    has_shape = value.keys() - {"id", "type"} == {"name", "arguments"}
    return has_shape and not may_be_data and isinstance(value["arguments"], dict | str)


def has_marker(name: str, tools: Collection[str]) -> bool:
    """Return True if a template's marker is stuck to a call's name, as in `read<|channel|>commentary`."""
    if name in tools:
        return False
    bare = _NAME_SUFFIX.sub("", _NAME_PREFIX.sub("", name.strip(), count=1))
    return bare in tools or _MARK_IN_NAME.search(name) is not None
