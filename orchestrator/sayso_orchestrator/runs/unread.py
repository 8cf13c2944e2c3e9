"""Keeps a run's list of what was not read in full up to date, for its report."""

from collections.abc import Sequence

from sayso.jsondata import JsonObject
from sayso.models import RunState, content_keys
from sayso.results.coverage import is_read_in_full
from sayso.results.shortening import Cut
from sayso_orchestrator.planners.base import Coverage
from sayso_orchestrator.runs.attachments import attachments_of, cuts_of

SHORTENED_EARLIER = content_keys.Key[list[JsonObject]]("shortened earlier")
"""What came with the thread's earlier questions, and is shown to this run only in part."""

_RESULT = "result"


def note_coverage(state: RunState, coverage: Coverage | None) -> None:
    """List the results that were read in part, and take off the attachments that were read to their end."""
    if coverage is None:
        return
    entries = list(state.get(content_keys.UNREAD) or ())
    for number, cuts in cuts_of(state).items():
        item = attachments_of(state)[number - 1]
        if number not in coverage.attachments_read and not _has_read_file(coverage, item.file, cuts):
            continue
        if (entry := {"kind": item.kind, "name": item.name, "why": "end"}) in entries:
            entries.remove(entry)
            entries += [entry | {"why": item.unread}] if item.unread else []
    earlier = [
        {"kind": past["kind"], "name": past["name"], "why": "earlier"}
        for past in state.get(SHORTENED_EARLIER) or ()
        if not _has_read_file(coverage, past["file"], [Cut(**cut) for cut in past["cuts"]])
    ]
    results = [{"kind": _RESULT, "name": tool, "why": _RESULT} for tool in coverage.partly_read]
    _keep(state, entries, [*earlier, *results])


def _has_read_file(coverage: Coverage, file_id: str | None, cuts: Sequence[Cut]) -> bool:
    return is_read_in_full(cuts, coverage.file_readings.get(file_id or "", ()))


def take_over_unread(state: RunState, delegate: RunState) -> None:
    """Add the results that a delegate read in part, and take off the attachments that it went on to read."""
    own, theirs = (each.get(content_keys.UNREAD) or () for each in (state, delegate))
    given = {(item.kind, item.name) for item in attachments_of(delegate)}
    entries: list[JsonObject] = []
    for entry in own:
        which = entry["kind"], entry["name"]
        if which in given and entry["why"] != "earlier":
            entries += [new for new in theirs if (new["kind"], new["name"]) == which and new not in entries]
        else:
            entries.append(entry)
    _keep(state, entries, [entry for entry in theirs if entry["kind"] == _RESULT])


def _keep(state: RunState, entries: list[JsonObject], results: Sequence[JsonObject]) -> None:
    for result in results:
        if result not in entries:
            entries.append(result)
    if entries != (state.get(content_keys.UNREAD) or []):
        state.keep(content_keys.UNREAD, entries)
