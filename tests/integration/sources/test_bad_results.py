"""However a tool goes wrong, the planner is told which way, and briefly."""

import json

import pytest

from sayso_workers.sources import outcomes
from sayso_workers.sources.base import Succeeded
from tests.integration.sources.support import call, server, site

UNRULY_PYTHON = """
import time
def hang(): time.sleep(2)
def crash(): raise KeyError("x" * 99_999)
def flood(): return "x" * 999_999
def binary(): return {"photo": b"\\xff"}
def typed() -> dict: return "x" * 99_999
"""


def told(outcome):
    message = outcome.unusable if isinstance(outcome, Succeeded) else outcome.message
    assert len(message) < 200
    return message


def test_each_fault_of_a_server_has_its_own_message(pool, tmp_path):
    erp = pool.get(site(tmp_path, server("unruly"), result_bytes=100_000), "a", "erp")
    assert "stopped before it answered" in told(call(erp, "die"))
    assert "limits.result_bytes" in told(call(erp, "large", size=999_999))
    assert "not UTF-8" in told(call(erp, "raw", body='"result":{"content":[{"type":"text","text":"\xff"}]}'))
    broken = call(erp, "typed", content=[], structuredContent={"stock": "x" * 50_000})
    assert told(broken).endswith("breaks the tool's own schema: stock must be of type integer.")
    assert "no structured content" in told(call(erp, "typed", content=[]))
    assert call(erp, "typed", content=[], structuredContent={"stock": 3}) == Succeeded({"stock": 3})
    assert "did not answer" in (hung := told(call(erp, "hold", timeout=0.3)))
    assert "flooded" not in hung
    assert "flooded" in told(call(erp, "flood", piece="junk\n", timeout=1))


def test_each_fault_of_a_function_has_its_own_message(pool, tmp_path):
    (tmp_path / "erp.py").write_text(UNRULY_PYTHON)
    erp = pool.get(site(tmp_path, {"python": "erp.py"}, result_bytes=200_000), "a", "erp")
    assert "raised KeyError" in told(call(erp, "crash"))
    assert "did not answer" in told(call(erp, "hang", timeout=0.3))
    assert "limits.result_bytes" in told(call(erp, "flood"))
    assert "not UTF-8" in told(call(erp, "binary"))
    assert "own schema: it must be a map, not a single value" in told(call(erp, "typed"))


DOUBLING = {f"n{n}": {"allOf": [{"$ref": f"#/$defs/n{n + 1}"}] * 2} for n in range(40)} | {"n40": {}}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"$ref": "#/$defs/absent"}, "is broken"),
        ({"$ref": "#/$defs/n0", "$defs": DOUBLING}, "takes too long"),
    ],
)
def test_an_output_schema_that_cannot_be_applied_says_so(pool, tmp_path, monkeypatch, schema, message):
    monkeypatch.setattr(outcomes, "CHECK_SECONDS", 0.5)
    source = server("unruly", OUTPUT_SCHEMA=json.dumps({"type": "object", **schema}))
    erp = pool.get(site(tmp_path, source), "a", "erp")
    assert message in told(call(erp, "typed", content=[], structuredContent={"stock": 3}))


@pytest.mark.parametrize(
    ("annotation", "expression", "problem"),
    [
        ("dict[str, str]", "{'stock': 3}", None),
        ("dict", "None", None),
        ("dict", "Part(stock=3)", None),
        ("str", "742", None),
        ("None", "'done'", None),
        ("list[str]", "{'a'}", None),
        ("'OnlyForTypeCheckers'", "[]", None),
        ("list[Part]", "[Part(stock=3), {'stock': 4}]", None),
        ("list[Part]", "[{'stock': 'many'}]", "0.stock does not fit"),
        ("list | None", "{}", "must be a list, not a map"),
    ],
)
def test_a_return_annotation_refuses_only_what_is_plainly_wrong(
    pool, tmp_path, annotation, expression, problem
):
    (tmp_path / "erp.py").write_text(
        "import pydantic\nclass Part(pydantic.BaseModel):\n    stock: int\n"
        f"def read() -> {annotation}: return {expression}"
    )
    outcome = call(pool.get(site(tmp_path, {"python": "erp.py"}), "a", "erp"), "read")
    assert problem in outcome.unusable if problem else outcome.unusable is None
