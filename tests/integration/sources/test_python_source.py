from queue import SimpleQueue

import pytest
from structlog.testing import capture_logs

from sayso.usercode import load_module
from sayso_workers.sources import python
from sayso_workers.sources.base import Failed, SourceUnavailable, Succeeded, Uncertain
from tests.integration.sources.support import call, site, until

PRELUDE = """\
from __future__ import annotations
import asyncio, dataclasses, datetime, enum, sys, threading
from decimal import Decimal
from typing import Annotated
from pydantic import BaseModel, Field
import sayso
class Part(BaseModel):
    title: str
    price: Decimal
@dataclasses.dataclass
class Line:
    part: Part
    raw: bytes
class State(enum.StrEnum):
    OPEN = "open"
gate = threading.Event()
"""


@pytest.fixture
def tools(pool, tmp_path):
    def load(code, settings=None, **limits):
        (tmp_path / "tools.py").write_text(PRELUDE + code)
        return pool.get(
            site(tmp_path, {"python": "tools.py", "settings": settings or {}}, **limits), "a", "erp"
        )

    return load


def test_the_contract_comes_from_the_signature_and_docstring(tools):
    erp = tools(
        "def buy(c: sayso.ToolContext, title: str, part: Part, schema: int = Field(1, gt=0)) -> Unknown:\n"
        "    'Buy a part.'"
    )
    contract = erp.describe(["buy"])["buy"]
    assert contract.description == "Buy a part."
    assert contract.parameters["properties"] == {
        "title": {"type": "string"},
        "part": {"$ref": "#/$defs/Part"},
        "schema": {"type": "integer", "default": 1, "exclusiveMinimum": 0},
    }
    assert contract.parameters["required"] == ["title", "part"]
    assert contract.parameters["additionalProperties"] is False
    assert "title" not in contract.parameters["$defs"]["Part"]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("tool = 3", "no function named tool"),
        ("def tool(*ids: str): ...", "ids cannot be passed by name"),
        ("def tool(x: Missing): ...", "Missing"),
        ("def tool(x: threading.Event): ...", "Event"),
        ("def tool(x: int, context: sayso.ToolContext): ...", "first parameter"),
        ("def tool(): yield 1", "yields"),
    ],
)
def test_one_unusable_function_says_why_and_spoils_no_other(tools, code, reason):
    erp = tools(f"{code}\ndef fine(): return 1")
    assert reason in erp.describe(["tool", "fine"])["tool"]
    assert isinstance(call(erp, "tool"), Failed)
    assert erp.describe(["fine"])["fine"].parameters["type"] == "object"
    assert call(erp, "fine") == Succeeded(1)


def test_arguments_arrive_as_their_types_and_bad_ones_never_reach_the_tool(tools):
    erp = tools(
        "async def due(day: datetime.date, part: Part, n: int = Field(3), **rest: int):\n"
        "    await asyncio.sleep(0)\n"
        "    return [day + datetime.timedelta(1), part.price * n, rest]"
    )
    part = {"title": "seal", "price": 0.1}
    assert call(erp, "due", day="2026-02-28", part=part, x=1) == Succeeded(["2026-03-01", "0.3", {"x": 1}])
    outcome = call(erp, "due", day="hunter2", part=part)
    assert isinstance(outcome, Failed)
    assert "day:" in outcome.message
    assert "hunter2" not in outcome.message


def test_the_context_carries_the_caller_and_expanded_settings(tools, monkeypatch):
    erp = tools("def who(context: sayso.ToolContext): return context", {"auth": [{"token": "${ERP_TOKEN}"}]})
    monkeypatch.delenv("ERP_TOKEN", raising=False)
    with pytest.raises(SourceUnavailable, match="ERP_TOKEN"):
        erp.describe(["who"])
    monkeypatch.setenv("ERP_TOKEN", "t")
    assert call(erp, "who").result == {
        "tenant": "a",
        "person": "ana",
        "run_id": "run-1",
        "idempotency_key": "key-1",
        "settings": {"auth": [{"token": "t"}]},
    }


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        (
            "Line(Part(title='a', price='1.50'), b'ok')",
            {"part": {"title": "a", "price": "1.50"}, "raw": "ok"},
        ),
        ("{'b', 'c', 'a'}", ["a", "b", "c"]),
        ("{datetime.date(2026, 1, 2): State.OPEN, 3: (1,)}", {"2026-01-02": "open", "3": [1]}),
        ("['\\0\\ud800', float('inf')]", ["\ufffd\ufffd", "inf"]),
    ],
)
def test_results_become_json(tools, expression, result):
    assert call(tools(f"def read(): return {expression}"), "read") == Succeeded(result)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return 'é' * 60", "100 bytes (limits.result_bytes)"),
        ("return [[[[1]]]]", "3 levels deep (limits.json_depth)"),
        ("loop = []; loop.append(loop); return loop", "limits.json_depth"),
        ("return {'a': gate}", "threading.Event"),
        ("return 10 ** 5000", "too many digits"),
    ],
)
def test_a_call_whose_result_cannot_be_kept_still_succeeded(tools, body, reason):
    outcome = call(tools(f"def read(): {body}", result_bytes=100, json_depth=3), "read")
    assert outcome.result is None
    assert reason in outcome.unusable


def test_a_tool_error_changed_nothing_and_its_message_is_bounded(tools):
    outcome = call(tools("def buy(): raise sayso.ToolError('Closed.\\0' * 9999)"), "buy")
    assert isinstance(outcome, Failed)
    assert outcome.message.startswith("Closed.\ufffd")
    assert len(outcome.message.encode()) < 4100


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("def buy(): raise TimeoutError('hunter2')", "TimeoutError"),
        ("def buy(): sys.exit('hunter2')", "SystemExit"),
        ("async def buy(): sys.exit('hunter2')", "SystemExit"),
        ("def buy(): Part(title='a', price='hunter2')", "ValidationError"),
    ],
)
def test_any_other_exception_is_uncertain_and_its_text_goes_nowhere(tools, code, kind):
    with capture_logs() as logs:
        assert call(tools(code), "buy") == Uncertain(f"The tool raised {kind}.")
    assert "tools.py:17" in str(logs)
    assert "hunter2" not in str(logs)


def test_a_slow_call_is_abandoned_and_its_end_reported(tools, tmp_path):
    erp, late = tools("def buy(): gate.wait(); return 'bought'"), SimpleQueue()
    erp.describe(["buy"])
    outcome = call(erp, "buy", timeout=0.2, late=late.put)
    assert outcome == Uncertain("The tool did not answer within 0.2s.", ended=False)
    load_module("tools.py", tmp_path, "a").gate.set()
    assert late.get(timeout=30) == Succeeded("bought")


def test_a_slow_import_makes_the_source_unavailable_until_it_ends(tools, tmp_path, monkeypatch):
    monkeypatch.setattr(python, "IMPORT_SECONDS", 0.1)
    go = tmp_path / "go"
    erp = tools(f"import os\nwhile not os.path.exists({str(go)!r}): gate.wait(0.01)\ndef read(): return 1")
    with pytest.raises(SourceUnavailable, match="too long to import"):
        erp.describe(["read"])
    assert call(erp, "read").transient
    go.touch()
    until(lambda: call(erp, "read") == Succeeded(1))


def test_a_broken_file_is_tried_again(tools):
    assert "tools.py, line 17" in call(tools("1 / 0"), "read").message
    assert call(tools("def read(): return 1"), "read") == Succeeded(1)
