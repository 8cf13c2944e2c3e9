"""Works out whether a model's queries have reached everything that an excerpt left out."""

from collections.abc import Sequence

from sayso.jsondata import JsonObject, canonical
from sayso.results.query import wants_totals
from sayso.results.shortening import Cut

Reading = tuple[JsonObject, JsonObject]
"""A query, and the reply that the model was shown."""


def is_read_in_full(cuts: Sequence[Cut], readings: Sequence[Reading]) -> bool:
    """Return True if each cut part was paged to its end, or was searched, counted or added up by the host."""
    finished = _finished_paths(cuts, readings)
    # An item that was too long for its page must be read by itself.
    inner = [(cut["path"], reply["path"]) for _, reply in readings for cut in reply.get("cut", ())]
    return all(any(_holds(path, cut.path) for path in finished) for cut in cuts) and all(
        any(_holds(path, wanted) and not _holds(path, outer) for path in finished) for wanted, outer in inner
    )


def _finished_paths(cuts: Sequence[Cut], readings: Sequence[Reading]) -> set[str]:
    """A path is finished if all of it was paged, or if the last query on it has had its whole reply."""
    finished: set[str] = set()
    listings: dict[tuple[str, str], list[JsonObject]] = {}
    latest: dict[str, str | None] = {}
    for query, reply in readings:
        if "offset" in reply:
            narrowing = [query.get("where") or None, query.get("group_by") or None]
            latest[reply["path"]] = listing = canonical(narrowing) if any(narrowing) else ""
            listings.setdefault((reply["path"], listing), []).append(reply)
        # A bare count only repeats the length that the excerpt gave.
        elif wants_totals(query) and (query.get("where") or query.get("sum")):
            latest[reply["path"]] = None
    shown = {cut.path: cut.shown for cut in cuts}
    shown |= {cut["path"]: cut["shown"] for _, reply in readings for cut in reply.get("cut", ())}
    for (path, kind), pages in listings.items():
        reached = 0 if kind else shown.get(path, 0)
        for page in sorted(pages, key=lambda page: page["offset"]):
            if page["offset"] <= reached:
                reached = max(reached, page["offset"] + page["shown"])
                if page["next_offset"] is None and kind in ("", latest[path]):
                    finished.add(path)
    return finished | {path for path, kind in latest.items() if kind is None}


def _holds(outer: str, inner: str) -> bool:
    return not outer or f"{inner}.".startswith(f"{outer}.")
