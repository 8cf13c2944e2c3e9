"""Keeps a run's list of what was not read in full up to date, for its report."""

from collections.abc import Sequence

from sayso.jsondata import JsonObject
from sayso.models import RunState, content_keys
from sayso_orchestrator.planners.base import Coverage
from sayso_orchestrator.runs.attachments import attachments_of

_RESULT = "result"


def note_coverage(state: RunState, coverage: Coverage | None) -> None:
    """List the results that were read in part, and take off the attachments that were read to their end."""
    if coverage is None:
        return
    entries = list(state.get(content_keys.UNREAD) or ())
    for number in coverage.attachments_read:
        item = attachments_of(state)[number - 1]
        if (entry := {"kind": item.kind, "name": item.name, "why": "end"}) in entries:
            entries.remove(entry)
            entries += [entry | {"why": item.unread}] if item.unread else []
    _keep(state, entries, [{"kind": _RESULT, "name": tool, "why": _RESULT} for tool in coverage.partly_read])


def take_over_unread(state: RunState, delegate: RunState) -> None:
    """Add the results that a delegate read in part, since the run's answer rests on the delegate's."""
    results = [entry for entry in delegate.get(content_keys.UNREAD) or () if entry["kind"] == _RESULT]
    _keep(state, list(state.get(content_keys.UNREAD) or ()), results)


def _keep(state: RunState, entries: list[JsonObject], results: Sequence[JsonObject]) -> None:
    for result in results:
        if result not in entries:
            entries.append(result)
    if entries != (state.get(content_keys.UNREAD) or []):
        state.keep(content_keys.UNREAD, entries)
