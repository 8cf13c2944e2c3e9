import pytest
from structlog.testing import capture_logs

from sayso.models import CallStatus, StopReason
from sayso_orchestrator.planners.base import Answer, ProposedCall, Stop
from tests.integration.planners.driver import QUESTION

ONE_READ = "def flow(run):\n    return run.call('read_order', order_id='742')"


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_each_call_is_a_step_and_earlier_results_are_replayed(workflow, keyword):
    flow = workflow(
        f"""
        {keyword} flow(run, order_id):
            order = run.call("read_order", order_id=order_id)
            part = run.call("read_part", tool=order["parts"].pop())
            return f"{{run.input}} {{part}}"
        """,
        order_id="742",
    )

    assert flow.step().calls == [ProposedCall("read_order", {"order_id": "742"})]
    flow.observe({"parts": ["P-1", "P-17"]})
    assert flow.step().calls == [ProposedCall("read_part", {"tool": "P-17"})]
    flow.observe("It is late.", status=CallStatus.REPLAYED)
    assert flow.step() == Answer(f"{QUESTION} It is late.")
    assert flow.meter.charges == []


def test_captured_text_is_converted_by_the_annotations(workflow):
    source = """
        from __future__ import annotations
        from datetime import date
        from decimal import Decimal

        def flow(run: OnlyForTypeCheckers, count: int, day: date, amount: Decimal, note: str = "none"):
            run.call("order", count=count + 1, day=day, amount=amount * 2, note=note)
    """
    flow = workflow(source, count="2", day="2026-12-01", amount="0.10", note=None, unused="x")

    assert flow.step().calls[0].arguments == {
        "count": 3,
        "day": "2026-12-01",
        "amount": "0.20",
        "note": "none",
    }


@pytest.mark.parametrize("captured", [{}, {"count": None}, {"count": "many"}])
def test_a_missing_or_unusable_argument_is_named(workflow, captured):
    stop = workflow("def flow(run, count: int): return 'Ran.'", **captured).step()

    assert stop.reason is StopReason.INVALID_ANSWER
    assert "count" in stop.detail


@pytest.mark.parametrize(
    "handler",
    [
        "except Exception: return 'Swallowed.'",
        "except: return 'Swallowed.'",
        "except: run.call('other')",
        "except BaseException: raise ValueError",
        "except: continue",
    ],
)
def test_no_handler_can_swallow_a_step(workflow, handler):
    flow = workflow(f"""
        def flow(run):
            while True:
                try: return run.call("read_order")
                {handler}
    """)

    assert flow.step().calls == [ProposedCall("read_order", {})]
    flow.observe("Open.")
    assert flow.step() == Answer("Open.")


def test_a_call_in_finally_comes_in_its_turn(workflow):
    flow = workflow("""
        def flow(run):
            try:
                return run.call("first") + run.call("second")
            finally:
                run.call("release")
    """)

    for tool in ("first", "second", "release"):
        assert flow.step().calls == [ProposedCall(tool, {})]
        flow.observe(tool)
    assert flow.step() == Answer("firstsecond")


@pytest.mark.parametrize("second_time", ["run.call('other', n=1)", "run.call('read', n=True)", "'Early.'"])
def test_a_replay_that_takes_another_path_stops(workflow, second_time):
    flow = workflow(f"""
        visits = []
        def flow(run):
            visits.append(1)
            try:
                return run.call("read", n=1) if len(visits) == 1 else {second_time}
            except:
                return "Swallowed."
    """)
    flow.step()
    flow.observe("one")

    stop = flow.step()

    assert stop.reason is StopReason.INVALID_ANSWER
    assert "another path" in stop.detail


@pytest.mark.parametrize(
    ("status", "error", "reason"),
    [
        (CallStatus.DENIED, "CallDenied", StopReason.TOO_MANY_DENIALS),
        (CallStatus.REJECTED, "CallRejected", StopReason.APPROVAL_DENIED),
        (CallStatus.EXPIRED, "CallRejected", StopReason.APPROVAL_EXPIRED),
        (CallStatus.FAILED, "CallFailed", StopReason.DEPENDENCY_UNAVAILABLE),
        (CallStatus.INVALID, "CallFailed", StopReason.SCHEMA_INVALID),
    ],
)
@pytest.mark.parametrize("is_caught", [True, False])
def test_a_call_without_a_result_raises(workflow, status, error, reason, is_caught):
    flow = workflow(f"""
        import sayso
        def flow(run):
            try:
                run.call("order")
            except {f"sayso.{error}" if is_caught else "KeyError"} as error:
                return f"{{error.tool}}: {{error}}"
    """)
    flow.step()
    flow.observe("Not today.", status=status)

    assert flow.step() == (Answer("order: Not today.") if is_caught else Stop(reason, "Not today."))


@pytest.mark.parametrize("error", ["KeyError", "SystemExit", "TimeoutError"])
def test_a_crash_is_logged_by_type_and_place_without_its_content(workflow, error):
    flow = workflow(f"def flow(run):\n    raise {error}(run.call('read'))")
    flow.step()
    flow.observe("private words")

    with capture_logs() as logs:
        stop = flow.step()

    [entry] = [entry for entry in logs if entry["event"] == "workflow_failed"]
    assert stop.reason is StopReason.INVALID_ANSWER
    assert (entry["error"], entry["places"][-1]) == (error, "flows.py:2 in flow")
    assert "private" not in f"{stop}{logs}"


@pytest.mark.parametrize(
    ("value", "text"), [({"peça": [1]}, '{"peça": [1]}'), (0, "0"), ("a\x00", "a\ufffd")]
)
def test_any_other_value_is_answered_as_json(workflow, value, text):
    flow = workflow(ONE_READ)
    flow.step()
    flow.observe(value)

    assert flow.step() == Answer(text)


@pytest.mark.parametrize("value", ["None", "''", "' '", "[]", "{}", "object()"])
def test_returning_nothing_usable_is_no_answer(workflow, value):
    assert workflow(f"def flow(run): return {value}").step().reason is StopReason.INVALID_ANSWER


@pytest.mark.parametrize("source", ["def flow(run): threading.Event().wait(5)", "threading.Event().wait(5)"])
def test_code_that_hangs_is_abandoned_at_the_deadline(workflow, source):
    stop = workflow(f"import threading\n{source}").step(seconds_left=0.1)

    assert stop.reason is StopReason.DEADLINE_EXCEEDED


def test_a_file_that_does_not_load_stops_the_run_without_quoting_it(workflow):
    stop = workflow("raise ValueError('password')").step()

    assert stop.reason is StopReason.DEPENDENCY_UNAVAILABLE
    assert "password" not in stop.detail
