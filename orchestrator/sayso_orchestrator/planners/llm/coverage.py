"""Works out which of a run's shortened results and attachments its model has gone on to read in full."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sayso.models import READ_RESULT, Observation
from sayso.results.coverage import Reading, is_read_in_full
from sayso.results.shortening import Cut
from sayso_orchestrator.planners.base import Coverage


def coverage_of(
    seen: Sequence[tuple[Observation, Sequence[Cut]]], cut_attachments: Mapping[int, Sequence[Cut]]
) -> Coverage:
    """Work out how much of the shortened results and files the model has read.

    `seen` has all the run's calls in order, each with what was cut when the model first saw its result.
    """
    readings: dict[tuple[str, int], list[Reading]] = defaultdict(list)
    file_readings: dict[str, list[Reading]] = defaultdict(list)
    cut_results = []
    for number, (call, cuts) in enumerate(seen, start=1):
        if not call.status.has_result:
            continue
        if not (call.is_built_in and call.tool == READ_RESULT):
            cut_results += [(number, call.tool, cuts)] if cuts else []
        elif cuts:
            continue  # a page that was itself cut counts for nothing
        elif "file" in call.arguments:
            file_readings[call.arguments["file"]].append((call.arguments, call.result))
        else:
            kind = "attachment" if "attachment" in call.arguments else "observation"
            readings[kind, int(call.arguments[kind])].append((call.arguments, call.result))
    return Coverage(
        partly_read=[
            tool
            for number, tool, cuts in cut_results
            if not is_read_in_full(cuts, readings["observation", number])
        ],
        attachments_read=[
            number
            for number, cuts in cut_attachments.items()
            if is_read_in_full(cuts, readings["attachment", number])
        ],
        file_readings=dict(file_readings),
    )
