"""The other tests rely on the stand-in to notice a bad history."""

import anthropic
import openai
import pytest

from tests.fakes.providers import call, say

USER = {"role": "user", "content": "Hello."}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "one"}


def asking(name="read"):
    function = {"name": name, "arguments": "{}"}
    return {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": function}]}


@pytest.fixture
def sdk(provider):
    with openai.OpenAI(base_url=f"{provider.url}/v1", api_key=provider.api_key, max_retries=0) as client:
        yield client


@pytest.mark.parametrize(
    ("history", "fault"),
    [
        ([asking(), USER], "without a result"),
        ([asking(), RESULT, RESULT], "no open tool call"),
        ([asking(), RESULT, asking(), RESULT], "duplicate"),
        ([asking("erp.read"), RESULT], "invalid tool name"),
    ],
)
def test_a_broken_history_is_refused(provider, sdk, history, fault):
    with pytest.raises(openai.BadRequestError):
        sdk.chat.completions.create(model="stand-in", messages=[USER, *history])

    assert fault in provider.violations.pop()


def test_a_call_that_lost_its_reasoning_is_refused(provider, sdk):
    provider.script(call("read", id="a", thinking="Hmm."))
    _, item = sdk.responses.create(model="stand-in", input=[USER]).output
    result = {"type": "function_call_output", "call_id": "a", "output": "one"}

    with pytest.raises(openai.BadRequestError):
        sdk.responses.create(model="stand-in", input=[USER, item, result])

    assert "reasoning" in provider.violations.pop()


def test_thinking_is_bound_to_what_came_before_it(provider):
    provider.script(say("Hi.", thinking="Hmm."))
    options = {"model": "stand-in", "max_tokens": 100}
    with anthropic.Anthropic(base_url=provider.url, api_key=provider.api_key) as client:
        reply = {"role": "assistant", "content": client.messages.create(messages=[USER], **options).content}
        client.messages.create(messages=[USER, reply, USER], **options)

        with pytest.raises(anthropic.BadRequestError):
            client.messages.create(messages=[USER, reply, USER], system="Changed.", **options)

    assert "thinking" in provider.violations.pop()


def test_openai_replies_also_stream(provider, sdk):
    provider.script(say("Hi."))

    with sdk.chat.completions.create(model="stand-in", messages=[USER], stream=True) as chunks:
        assert [choice.delta.content for chunk in chunks for choice in chunk.choices] == ["Hi.", None]
    with sdk.responses.create(model="stand-in", input=[USER], stream=True) as events:
        assert list(events)[-1].response.output_text == "Hi."
