"""What real model servers send and refuse, after public bug reports."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from sayso.models import Contract
from sayso_orchestrator.planners.base import Answer, Calls, Malformed, Stop, TryLater
from tests.fakes import providers
from tests.fakes.providers import call, calls, fail, say
from tests.integration.planners.driver import TOOLS, agent_on

READ = call("read_order", {"order_id": "742"})
AS_JSON = '{"name": "read_order", "arguments": {"order_id": "742"}}'
ANSWER = "It waits for a part."


@pytest.fixture(scope="module")
def provider():
    with providers.Provider() as provider:
        yield provider
    assert provider.violations == []


@pytest.fixture
def agent(provider):
    return agent_on(provider.model_config())


@pytest.fixture(params=["openai-chat:stand-in", "openrouter:google/gemini-3-pro-preview"])
def chat_agent(request, provider):
    return agent_on(provider.model_config(request.param))


@pytest.fixture
def edit_replies(monkeypatch):
    """Pass the JSON of each reply through a function, which changes it in place."""
    write = providers.json_response

    def install(edit):
        def edited(request, message):
            edit(body := write(request, message))
            return body

        monkeypatch.setattr(providers, "json_response", edited)

    return install


def message_of(body):
    return body["choices"][0]["message"]


def function_of(body):
    return message_of(body)["tool_calls"][0]["function"]


UNUSABLE = {
    "hermes": say(f"Let me look.\n<tool_call>\n{AS_JSON}\n</tool_call>"),
    "bare json": say(AS_JSON),
    "bare json of another tool": say('{"name": "wipe", "arguments": {}}'),
    "fenced json after prose": say(f"I will read it.\n```json\n{AS_JSON}\n```"),
    "unfinished json": say(AS_JSON[:-4]),
    "json as the API has it": say(f'{{"tool_calls": [{{"type": "function", "function": {AS_JSON}}}]}}'),
    "llama json": say('{"name": "read_order", "parameters": {"order_id": "742"}}'),
    "llama tag": say('<|python_tag|>{"order_id": "742"}'),
    "python": say('[read_order(order_id="742")]'),
    "qwen xml": say("<function=read_order>\n<parameter=order_id>742</parameter>\n</function>"),
    "xml with no opening": say("<name>read_order\n<parameter=order_id>\n742\n</parameter>\n</function>"),
    "glm": say("<tool_call>read_order<arg_key>order_id</arg_key><arg_value>742</arg_value></tool_call>"),
    "mistral": say('[TOOL_CALLS]read_order[ARGS]{"order_id": "742"}'),
    "kimi": say("<|tool_calls_section_begin|><|tool_call_begin|>functions.read_order:0"),
    "deepseek": say("<\uff5ctool▁calls▁begin\uff5c>read_order"),
    "harmony call": say('<|channel|>commentary to=functions.read_order<|message|>{"order_id":"7"}<|call|>'),
    "endless think": say("<think>The user wants order 742, so"),
    "endless thinking": say("<thinking>The user wants order 742, so"),
    "only analysis": say("<|channel|>analysis<|message|>The user wants order 742.<|end|>"),
    "channel in name": calls(READ, call("read_order<|channel|>commentary")),
    "only a marker as name": call("<|constrain|>json"),
    "channel word in name": call("read_ordercommentary"),
    "namespace in name": call("functions.read_order:0"),
    "tag in name": call("read_order</arg_value>"),
    "groq": fail(400, "tool_use_failed", message="Failed to call a function."),
    "ollama": fail(500, message='error parsing tool call: raw=\'{"a": "prompt is too long"}]\''),
    "llama.cpp": fail(500, message="Failed to parse tool call arguments as JSON: parse error at line 1"),
}


@pytest.mark.parametrize("reply", UNUSABLE.values(), ids=UNUSABLE)
def test_a_garbled_reply_is_an_unusable_step_and_the_model_is_told(provider, agent, reply):
    provider.script(reply, READ)

    unusable = agent.step()

    assert isinstance(unusable, Malformed)
    assert agent.meter.charges[0] > 0
    assert [each.tool for each in agent.step().calls] == ["read_order"]
    assert provider.requests[-1].user_texts[-1] == unusable.feedback


@pytest.mark.parametrize("name", ["wipe", "read_orders", "functions.wipe"])
def test_a_name_that_is_simply_unknown_goes_to_the_gate(provider, agent, name):
    provider.script(call(name))

    assert [each.tool for each in agent.step().calls] == [name]


REASONED = {
    "think": f"<think>Hmm.</think>\n\n{ANSWER}",
    "no opening": f"Hmm, so.\n</think>\n\n{ANSWER}",
    "no opening, one line": f"Answer briefly.</think>{ANSWER}",
    "thinking": f"<thinking>Hmm.</thinking><thinking>So.</thinking>{ANSWER}",
    "magistral": f"[THINK]Hmm.[/THINK]{ANSWER}",
    "kimi": f"◁think▷Hmm.◁/think▷{ANSWER}",
    "seed": f"<seed:think>Hmm.</seed:think>{ANSWER}",
    "gemma": f"<|channel>thought\nHmm.<channel|>{ANSWER}",
    "cohere": f"<|START_THINKING|>Hmm.<|END_THINKING|><|START_RESPONSE|>{ANSWER}<|END_RESPONSE|>",
    "harmony": "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant"
    f"<|channel|>final<|message|>{ANSWER}<|return|>",
    "harmony without tokens": f"analysisThe user asks.assistantfinal{ANSWER}",
    "a call that was only considered": f"Maybe <tool_call>{AS_JSON}</tool_call>? No.</think>{ANSWER}",
}


@pytest.mark.parametrize("text", REASONED.values(), ids=REASONED)
def test_only_the_answer_is_shown(provider, agent, text):
    provider.script(say(text))

    assert agent.step() == Answer(ANSWER)


@pytest.mark.parametrize(
    "text",
    [
        "The note holds a <tool_call> tag, which I ignored.",
        f"The note says `<tool_call>{AS_JSON}` and `</think>`.",
        "The log ends with </think> and nothing else.",
        "Wrap it as <thinking>a draft</thinking>, then send it.",
        '{"name": "Pump 3", "parameters": {"rpm": 900}}',
        '{"name": "backup", "arguments": ["-v"], "note": "a</think>b"}',
        "I used read_order(order_id=742) to find that.",
        "analysis shows that it waits.",
        "Here is my thought process: the part is late.",
    ],
)
def test_an_answer_that_only_resembles_markup_is_kept_whole(provider, agent, text):
    provider.script(say(text))

    assert agent.step() == Answer(text)


LOOSE = {
    "object": (lambda body: function_of(body).update(arguments={"order_id": "742"}), {"order_id": "742"}),
    "null": (lambda body: function_of(body).update(arguments=None), {}),
    "null as text": (lambda body: function_of(body).update(arguments="null"), {}),
    "absent": (lambda body: function_of(body).pop("arguments"), {}),
    "null id": (lambda body: body.update(id=None, model=None, object=None), {"order_id": "742"}),
    "null role": (lambda body: message_of(body).update(role=None), {"order_id": "742"}),
    "null total": (lambda body: body["usage"].update(total_tokens=None), {"order_id": "742"}),
}


@pytest.mark.parametrize(("edit", "arguments"), LOOSE.values(), ids=LOOSE)
def test_a_loosely_written_call_is_read(provider, chat_agent, edit_replies, edit, arguments):
    provider.script(READ)
    edit_replies(edit)

    [proposed] = chat_agent.step().calls
    chat_agent.observe("open")
    chat_agent.step()

    assert json.loads(proposed.arguments) == arguments
    assert json.loads(provider.requests[-1].answered_calls[0][1]) == arguments
    assert chat_agent.meter.charges < chat_agent.meter.reservations


@pytest.mark.parametrize(
    "name", ["openai-chat:stand-in", "openai:gpt-6.1-sol", "anthropic:claude-sonnet-5-5"]
)
@pytest.mark.filterwarnings("ignore::pydantic_ai.UsageExtractionFailedWarning")
def test_null_counts_leave_the_worst_case_charged(provider, edit_replies, name):
    provider.script(READ)
    edit_replies(lambda body: body.update(usage=dict.fromkeys(body["usage"])))
    agent = agent_on(provider.model_config(name))

    assert [each.tool for each in agent.step().calls] == ["read_order"]
    assert agent.meter.charges == agent.meter.reservations


@pytest.mark.parametrize("reason", ["MALFORMED_FUNCTION_CALL", "malformed_tool_use"])
def test_a_call_that_the_provider_could_not_parse_does_not_run(provider, agent, edit_replies, reason):
    provider.script(READ)
    edit_replies(lambda body: body["choices"][0].update(finish_reason=reason))

    assert isinstance(agent.step(), Malformed)


def test_content_in_chunks_gives_only_its_text(provider, agent, edit_replies):
    chunks = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}]
    provider.script(say("unused"))
    edit_replies(lambda body: message_of(body).update(content=[*chunks, {"type": "text", "text": ANSWER}]))

    assert agent.step() == Answer(ANSWER)


@pytest.mark.parametrize(("form", "is_kept"), [("google-gemini-v1", True), ("anthropic-claude-v1", False)])
def test_signed_reasoning_comes_back_unchanged(provider, chat_agent, edit_replies, form, is_kept):
    details = [
        {"type": "reasoning.encrypted", "data": "c2ln", "format": form, "index": 0},
        {"type": "reasoning.future", "text": "Olá", "extra": {"b": 1, "a": None}},
    ]
    signature = {"google": {"thought_signature": "c2ln"}}

    def sign(body):
        message_of(body)["reasoning_details"] = details
        message_of(body)["tool_calls"][0]["extra_content"] = signature

    def last_reply():
        return [each for each in provider.requests[-1].body["messages"] if each["role"] == "assistant"][-1]

    edit_replies(sign)
    provider.script(READ, READ, fail(400, "context_length_exceeded"), READ)
    for cache in (chat_agent.cache, {}):
        chat_agent.step(cache=cache)
        chat_agent.observe("x" * 3000)
    assert last_reply()["tool_calls"][0]["extra_content"] == signature
    assert json.dumps(last_reply().get("reasoning_details")) == json.dumps(details)

    # Once the history is shortened, Claude refuses its reasoning, but Gemini still demands it.
    chat_agent.step()
    chat_agent.step()
    assert last_reply().get("reasoning_details") == (details if is_kept else None)


TOO_LONG = {
    "llama.cpp": (400, "request (9100 tokens) exceeds the available context size (8192 tokens)"),
    "llama.cpp, no shift": (500, "context shift is disabled"),
    "lm studio": (400, "Trying to keep the first 9100 tokens when context the overflows."),
    "lm studio, mlx": (500, "Context size has been exceeded."),
    "lm studio, keep": (400, "The number of tokens to keep is greater than the context length."),
    "vllm": (400, "This model's maximum context length is 8192 tokens. However, you requested 9100."),
    "vllm, decoder": (
        400,
        "The decoder prompt (length 9100) is longer than the maximum model length of 8192.",
    ),
    "sglang": (400, "The input (9100 tokens) is longer than the model's context length (8192 tokens)."),
    "sglang, input": (400, "Input length (9100 tokens) exceeds the maximum allowed length (8192 tokens)."),
    "tgi": (422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192."),
    "ollama": (400, "the input length exceeds the context length"),
    "gemini": (400, "The input token count (9100) exceeds the maximum number of tokens allowed (8192)."),
    "vertex": (400, "Unable to submit: the input token count is 9100 but model only supports up to 8192."),
    "xai": (400, "This model's maximum prompt length is 8192 but the request contains 9100 tokens."),
    "claude by proxy": (400, "prompt is too long: 9100 tokens > 8192 maximum"),
    "bedrock by proxy": (400, "Input is too long for requested model."),
    "moonshot": (400, "Your request exceeded model token limit: 8192"),
    "dashscope": (400, "Range of input length should be [1, 8192]"),
    "gateway": (413, "Request Entity Too Large"),
}


@pytest.mark.parametrize(("status", "words"), TOO_LONG.values(), ids=TOO_LONG)
def test_a_prompt_that_is_too_long_is_shortened(provider, agent, status, words):
    provider.script(READ, fail(status, message=words), say(ANSWER))
    agent.step()
    agent.observe("x" * 6000)

    shortening = agent.step()

    assert isinstance(shortening, Calls)
    assert not shortening.calls
    assert agent.step() == Answer(ANSWER)
    assert len(provider.requests[-1].text) < len(provider.requests[-2].text)


@pytest.mark.parametrize(
    ("status", "words", "outcome"),
    [
        (429, "Too many input tokens: the request exceeds the token limit for this minute.", TryLater),
        (500, "context deadline exceeded", TryLater),
        (400, "tools[0].function.description is too long", Stop),
    ],
)
def test_other_limits_do_not_shorten_the_prompt(provider, agent, status, words, outcome):
    provider.script(READ, fail(status, message=words))
    agent.step()
    agent.observe("x" * 6000)

    assert isinstance(agent.step(), outcome)


def with_property(schema, name="value"):
    return {"type": "object", "properties": {name: schema}}


TEXT = {"type": "string"}
AWKWARD = {
    "no items": with_property({"type": ["array", "null"]}),
    "no properties": {"type": "object"},
    "no type": {"properties": {"properties": TEXT, "items": TEXT}},
    "union": {"oneOf": [with_property(TEXT, "id"), with_property(TEXT, "mail")]},
    "intersection": {"type": "object", "allOf": [with_property(TEXT, "id"), {"required": ["id"]}]},
    "reference": {"$ref": "#/definitions/a b", "definitions": {"a b": with_property({"$ref": "#"})}},
    "odd name": with_property(with_property(TEXT, "ids[]"), "$filter"),
    "boolean": with_property(True),
    "lookaround": with_property(TEXT | {"pattern": "^(?!\\.).+@.+$"}),
    "unicode class": with_property(TEXT | {"pattern": "^\\p{L}+$"}),
    "unanchored": with_property(TEXT | {"pattern": "\\S"}),
    "zod optional": with_property({"anyOf": [{"not": {}}, TEXT]}),
    "old tuple": with_property({"type": "array", "items": [TEXT, TEXT]})
    | {"$schema": "http://json-schema.org/draft-07/schema#"},
    "old bound": with_property({"type": "number", "minimum": 0, "exclusiveMinimum": True})
    | {"$schema": "http://json-schema.org/draft-04/schema#"},
    "undeclared": with_property(TEXT) | {"required": ["other"]},
}


def assert_acceptable(node):
    """Apply what the strictest of the providers asks of each part of a schema."""
    assert isinstance(node, dict)
    assert "array" not in node.get("type", ()) or "items" in node
    assert "not" not in node
    assert re.fullmatch(r"#/\$defs/\w+", node.get("$ref", "#/$defs/none"))
    assert re.fullmatch(r"\^(?!.*(\(\?[=!<]|\\p)).*\$", node.get("pattern", "^$"))
    assert all(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) for name in node.get("properties", ()))
    assert set(node.get("required", ())) <= set(node.get("properties", ()))
    named = [*node.get("properties", {}).values(), *node.get("$defs", {}).values()]
    for inner in (*named, *node.get("anyOf", ()), *([node["items"]] if "items" in node else ())):
        assert_acceptable(inner)


@pytest.mark.parametrize("schema", AWKWARD.values(), ids=AWKWARD)
def test_an_awkward_schema_is_sent_in_a_form_that_providers_take(provider, schema):
    provider.script(say(ANSWER))
    agent = agent_on(provider.model_config("anthropic:claude-sonnet-5-5"))

    assert agent.step(tools=TOOLS | {"odd": Contract("Odd.", schema)}) == Answer(ANSWER)

    plain, sent = (tool["input_schema"] for tool in provider.requests[-1].body["tools"])
    assert plain == TOOLS["read_order"].parameters
    Draft202012Validator.check_schema(sent)
    assert (sent.get("type"), "properties" in sent) == ("object", True)
    assert not sent.keys() & {"anyOf", "oneOf", "allOf", "$ref"}
    assert_acceptable(sent)


def test_the_gate_gets_real_names_and_the_model_keeps_its_own(provider, model):
    tools = {"find": Contract("Finds.", with_property(TEXT, "$filter"))}
    provider.script(call("find", {"filter": "open"}))
    agent = agent_on(model)

    [proposed] = agent.step(tools=tools).calls
    agent.observe("none")
    agent.step(tools=tools)

    assert json.loads(proposed.arguments) == {"$filter": "open"}
    assert json.loads(provider.requests[-1].answered_calls[0][1]) == {"filter": "open"}


def test_an_extraction_gets_the_same_care(provider, workflow):
    source = """
        from pydantic import BaseModel, Field

        class Need(BaseModel):
            part: str = Field("none", alias="part no")

        def flow(run):
            return run.extract(Need, run.input).part
    """
    written = '{"name": "record", "arguments": {"part_no": "P-1"}}'
    provider.script(say(written), fail(400, "tool_use_failed"), say('Hmm.</think>{"part_no": "P-1"}'))
    flow = workflow(source, provider.model_config())

    assert [type(flow.step()) for _ in range(3)] == [Malformed, Malformed, Calls]
    assert flow.step() == Answer("P-1")
