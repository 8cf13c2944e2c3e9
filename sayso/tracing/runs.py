"""A run's own span, and its place in logs. Linked runs share the first one's trace."""

import structlog

from sayso.models.run import MICROS_PER_USD, Run
from sayso.models.states import StopReason
from sayso.tracing import spans
from sayso.tracing.spans import Place, Span

log = structlog.get_logger()

_NS_PER_MS = 1_000_000


def follow(run: Run) -> None:
    """The rest of this task is work for the run: its log lines say so, and its spans are the run's."""
    structlog.contextvars.bind_contextvars(**_in_logs(run))
    if spans.is_on():
        spans.enter(_place_of(run))


def report_wait(run: Run, span: Span, since: int, until: int) -> None:
    """For a wait in a row, which no process was there to time."""
    if spans.is_on():
        place = _place_of(run)
        times = since * _NS_PER_MS, until * _NS_PER_MS
        spans.send(span, spans.child_of(place), place.span_id, *times)


def tool_span(tool: str, call_id: str) -> Span:
    return Span(
        f"execute_tool {tool}",
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.id": call_id},
    )


def report_end(run: Run) -> None:
    """Log a run's end, and send its span. Call it once the end has been committed."""
    reason, cost = str(run.stop_reason), run.cost / MICROS_PER_USD
    log.info("run finished", **_in_logs(run), planner=run.planner, reason=reason, steps=run.steps, cost=cost)
    if not spans.is_on():
        return
    kind = "workflow" if run.planner_kind == "workflow" else "agent"
    span = Span(
        f"invoke_{kind} {run.planner}",
        {
            "gen_ai.operation.name": f"invoke_{kind}",
            f"gen_ai.{kind}.name": run.planner,
            "sayso.run.stop_reason": reason,
            "sayso.run.steps": run.steps,
            "sayso.run.cost": cost,
            "sayso.run.link": run.link and str(run.link),
        },
        error=None if run.stop_reason is StopReason.ACCEPTED else reason,
    )
    parent_id = spans.id_from(run.parent_id, 8) if run.parent_id else None
    times = run.created_at * _NS_PER_MS, (run.finished_at or run.created_at) * _NS_PER_MS
    spans.send(span, _place_of(run), parent_id, *times)


def _in_logs(run: Run) -> dict[str, str]:
    trace = {"trace_id": f"{spans.id_from(run.root, 16):032x}"} if spans.is_on() else {}
    return {"tenant": run.tenant, "run_id": run.id, **trace}


def _place_of(run: Run) -> Place:
    shared = {"sayso.tenant": run.tenant, "sayso.run.id": run.id}
    return Place(spans.id_from(run.root, 16), spans.id_from(run.id, 8), shared)
