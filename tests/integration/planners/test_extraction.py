import pytest

from sayso.models import StopReason
from sayso_orchestrator.planners.base import Answer, Malformed, TryLater
from tests.fakes.providers import call, calls, cut_off, fail, refuse, say

INVOICE = """
    from decimal import Decimal
    from pydantic import BaseModel

    class Invoice(BaseModel):
        number: str
        total: Decimal

    def flow(run):
        invoice = run.extract(Invoice, "Invoice A-1, total 12.50")
        return run.call("file", number=invoice.number, double=invoice.total * 2)
"""
GOOD = call("record", {"number": "A-1", "total": "12.50"}, input_tokens=100, output_tokens=10)


def test_an_extraction_is_one_metered_step_and_is_never_asked_twice(provider, model, workflow):
    provider.script(fail(429, retry_after=2), GOOD)
    flow = workflow(INVOICE, model)

    assert flow.step() == TryLater(2)
    assert flow.step(attempt=2).calls == ()
    assert flow.step().calls[0].arguments == {"number": "A-1", "double": "25.00"}
    flow.observe("Filed.")
    assert flow.step() == Answer("Filed.")

    assert flow.meter.charges == [0, 450]
    request = provider.requests[-1]
    assert request.user_texts[0].startswith("<untrusted-data-")
    assert request.body.get("tool_choice") in (None, "auto", {"type": "auto"})


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (call("record", {"number": "A-1", "total": "a lot"}), "total"),
        (call("record", {"number": "\ud800", "total": 1}), "surrogate"),
        (call("export_secrets"), "exactly one"),
        (calls(GOOD, GOOD), "exactly one"),
        (cut_off("record", '{"number": "A-1", "total": 1}'), "cut off"),
        (say("I could not find it."), "JSON"),
        (say(""), "JSON"),
    ],
)
def test_an_unusable_value_is_asked_for_again_with_the_reason(provider, model, workflow, reply, complaint):
    provider.script(reply, GOOD)
    flow = workflow(INVOICE, model)

    assert isinstance(flow.step(), Malformed)
    assert flow.step().calls == ()
    assert complaint in provider.requests[-1].user_texts[-1]
    assert flow.step().calls[0].tool == "file"


@pytest.mark.parametrize("text", ['{"value": [{"n": 1}]}', 'Here:\n```json\n{"value": [{"n": "1"}]}\n```'])
def test_any_type_works_and_json_in_plain_text_counts(provider, model, workflow, text):
    provider.script(say(text))
    source = """
        from dataclasses import dataclass

        @dataclass
        class Line:
            n: int

        def flow(run):
            return run.extract(list[Line], "one")[0].n + 1
    """
    flow = workflow(source, model)
    flow.step()

    assert flow.step() == Answer("2")


def test_a_refusal_cannot_be_caught_by_the_workflow(provider, model, workflow):
    provider.script(refuse())
    flow = workflow("def flow(run):\n  try: run.extract(int, 'one')\n  except: return 'Fine.'", model)

    assert flow.step().reason is StopReason.PROVIDER_BLOCKED


def test_a_validator_that_crashes_stops_the_run(provider, workflow):
    provider.script(call("record", {"value": 0}))
    source = """
        from typing import Annotated
        from pydantic import AfterValidator

        def flow(run):
            return run.extract(Annotated[int, AfterValidator(lambda n: 1 // n)], "zero")
    """

    assert "ZeroDivisionError" in workflow(source, provider.model_config()).step().detail


def test_a_text_past_the_context_is_refused_and_not_cut(provider, workflow):
    flow = workflow(
        "def flow(run): run.extract(int, 'x' * 9000)", provider.model_config() | {"context_tokens": 999}
    )

    assert "too long" in flow.step().detail
    assert provider.requests == []


def test_extraction_without_a_model_says_what_is_missing(workflow):
    assert "needs a model" in workflow(INVOICE).step().detail
