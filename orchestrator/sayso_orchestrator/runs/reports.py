"""A run's report: the host's own account of its writes, edits, refusals, failures and sources.

It is worked out from the ledger whenever it is read, so it follows late results and erasure.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from sayso import grants
from sayso.config.model import Config, Tenant
from sayso.db import Transaction, calls, contents, runs
from sayso.jsondata import Json, JsonObject
from sayso.messages import Translator, translator_for
from sayso.models import BUILT_IN_SOURCE, Call, CallStatus, EventType, Link, Run, content_keys
from sayso.paths import Difference, differences
from sayso.policy.rules import hooks_for
from sayso.redaction import scrub_json
from sayso.slack.blocks import CUT_MARK
from sayso.times import local_time, moment
from sayso_approvals.wording import name_of, quoted

CLEARED = content_keys.Key[list[str]]("cleared report")
"""The content that holds the fingerprints of the entries that the hooks on answers have passed."""

Outcome = Literal[
    "done", "replayed", "open", "unknown", "failed", "invalid", "denied", "rejected", "expired", "cancelled"
]

_OUTCOMES: dict[str, Outcome] = {outcome: outcome for outcome in get_args(Outcome)}
"""By a call's status. Most keep their name, and one that is missing is `open`."""
_OUTCOMES |= {CallStatus.SUCCEEDED: "done", CallStatus.SENDING: "unknown"}
_WORST_FIRST: tuple[Outcome, ...] = ("unknown", "failed", "rejected", "expired", "denied", "invalid")
_LONGEST_VALUE = 300
_MOST_VALUES = 30


class Edit(BaseModel):
    by: str
    changes: list[Difference]


class Entry(BaseModel):
    call_id: str
    tool: str
    source: str | None
    outcome: Outcome = Field(description="`unknown` is a write that may or may not have taken effect.")
    arguments: dict[str, Any] | None = Field(
        default=None, description="A write's, after any edit, and without the `fixed` ones."
    )
    edits: list[Edit] = []
    grant_id: str | None = Field(
        default=None, description="The grant that allowed it, so that nobody was asked."
    )
    granted_by: list[str] = []
    rejected_by: str | None = None
    reason: str | None = Field(default=None, description="The approver's reason, or a write's error.")

    @property
    def has_details(self) -> bool:
        return bool(self.arguments or self.reason or any(edit.changes for edit in self.edits))

    @property
    def fingerprint(self) -> str:
        details = self.model_dump_json(include={"call_id", "arguments", "edits", "reason"})
        return hashlib.sha256(details.encode()).hexdigest()

    def without_details(self) -> "Entry":
        edits = [Edit(by=edit.by, changes=[]) for edit in self.edits]
        return self.model_copy(update={"arguments": None, "edits": edits, "reason": None})


class SourceRead(BaseModel):
    tool: str
    source: str | None
    times: int
    first_at: datetime
    last_at: datetime


class Unread(BaseModel):
    kind: str
    name: str
    why: str

    def in_words(self, say: Translator) -> str:
        return say(f"unread_{self.why}", name=quoted(self.name))


def parse_unread(stored: Json) -> list[Unread]:
    return [Unread(**fields) for fields in stored or ()]


class Report(BaseModel):
    writes: list[Entry] = Field(description="Every write that was proposed, whatever became of it.")
    failures: list[Entry] = Field(description="The other calls that failed or were refused.")
    sources: list[SourceRead]
    unread: list[Unread] = Field(
        default=[], description="What came with the question and was not read in full."
    )
    withheld: bool = Field(description="Values and reasons are left out, as no hook on answers passed them.")
    text: str = Field(description="All of that in lines, in the tenant's language. Long values are cut.")

    @property
    def entries(self) -> list[Entry]:
        return [*self.writes, *self.failures]


def report_of(tx: Transaction, config: Config, run: Run, *, unscreened: bool = False) -> Report:
    """Build a run's report. `unscreened` keeps the details that the hooks on answers have not passed."""
    covered = covered_by(run, runs.family(tx, run))
    all_calls = [call for member in covered for call in calls.of_runs(tx, [member.id])]
    return build_report(tx, config, covered, all_calls, unscreened=unscreened)


def build_report(
    tx: Transaction,
    config: Config,
    covered: Sequence[Run],
    all_calls: Sequence[Call],
    *,
    unscreened: bool,
    unread: Sequence[Unread] = (),
) -> Report:
    tenant, say = config.tenants.get(tx.tenant_id), translator_for(config, tx.tenant_id)
    outcomes = outcomes_of(all_calls)
    listed = [call for call in all_calls if call.is_write or outcomes[call.id] in _WORST_FIRST]
    entries = {call.id: _entry(tx, tenant, call, outcomes[call.id]) for call in listed}
    withheld = [] if unscreened else _uncleared(tx, config, covered, entries.values())
    entries |= {entry.call_id: entry.without_details() for entry in withheld}
    report = Report(
        writes=[entries[call.id] for call in listed if call.is_write],
        failures=[entries[call.id] for call in listed if not call.is_write],
        sources=_sources(all_calls),
        unread=list(unread),
        withheld=bool(withheld),
        text="",
    )
    lines = lines_of(say, report.entries, withheld=report.withheld)
    lines += [item.in_words(say) for item in unread]
    sources = [
        f"{title_of(read)} ({local_time(read.last_at, say.zone, '%H:%M:%S')})" for read in report.sources
    ]
    if sources:
        lines.append(say("sources", sources=", ".join(sources)))
    report.text = "\n".join(lines)
    return report


def covered_by(run: Run, family: Collection[Run]) -> list[Run]:
    """List the runs that a run's report covers: those that it took over from, itself, and its delegates."""
    parent = next((member for member in family if member.id == run.parent_id), None)
    if parent and run.link is Link.HANDOFF:
        return covered_by(parent, family)
    before = covered_by(parent, family) if parent and run.link is Link.FALLBACK else []
    return [*before, run, *runs.delegates(run, family)]


def outcomes_of(calls: Sequence[Call]) -> dict[str, Outcome]:
    """Return what became of each call, by id. A repeat whose lookup found the write settles the first try."""
    found = {(call.write_key, call.proposal_key) for call in calls if _was_found(call)}

    def outcome(call: Call) -> Outcome:
        if call.possibly_done:
            return "done" if call.attempts and (call.write_key, call.proposal_key) in found else "unknown"
        return "replayed" if _was_found(call) else _OUTCOMES.get(call.status, "open")

    return {call.id: outcome(call) for call in calls}


def _was_found(call: Call) -> bool:
    """Whether the write succeeded without being sent, because it turned out to have been done already."""
    return call.status is CallStatus.SUCCEEDED and call.is_write and not (call.attempts or call.is_built_in)


def worst_setback(all_calls: Sequence[Call]) -> Outcome | None:
    """Return the worst way in which a write went wrong. Bad arguments that were then corrected are none."""
    writes = [call for call in all_calls if call.is_write]
    last_of_tool, outcomes = {call.tool: call for call in writes}, outcomes_of(writes)
    setbacks = {
        outcomes[call.id]
        for call in writes
        if call.status is not CallStatus.INVALID or call is last_of_tool[call.tool]
    }
    return next((outcome for outcome in _WORST_FIRST if outcome in setbacks), None)


def title_of(item: Entry | SourceRead) -> str:
    return item.tool if item.source in (None, BUILT_IN_SOURCE) else f"{item.source} {item.tool}"


def lines_of(say: Translator, entries: Sequence[Entry], *, withheld: bool = False) -> list[str]:
    """Put entries into words. Those that read the same are given once, with a count."""
    counts = Counter(tuple(in_words(say, entry)) for entry in entries)
    lines = []
    for (first, *rest), count in counts.items():
        lines.append(f"{first} \N{MULTIPLICATION SIGN}{count}" if count > 1 else first)
        lines += [f"  {line}" for line in rest]
    return [*lines, say("report_withheld")] if withheld else lines


def in_words(say: Translator, entry: Entry, *, whole: bool = False) -> list[str]:
    """Give an entry's outcome in one line, and then a line for each edit and for its reason.

    Other people's text is quoted and kept on one line, so it cannot pass for a line of the report.
    """

    def spell(value: Json, quote: Callable[[Json], str] = quoted) -> str:
        text = quote(value)
        return text if whole or len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + CUT_MARK

    def join(parts: list[str]) -> str:
        if whole or len(parts) <= _MOST_VALUES:
            return ", ".join(parts)
        return ", ".join(parts[:_MOST_VALUES]) + CUT_MARK

    call = title_of(entry) if entry.outcome in ("done", "replayed") else say.tool(entry.tool)
    if entry.arguments:
        pairs = [f"{spell(name, name_of)}: {spell(value)}" for name, value in entry.arguments.items()]
        call += f" ({join(pairs)})"
    lines = [say(f"report_{entry.outcome}", call=call)]
    for edit in entry.edits:
        changes = [
            say("report_change", name=spell(item.path, name_of), was=spell(item.was), now=spell(item.now))
            for item in edit.changes
        ]
        lines.append(say("report_edited", person=edit.by) + (f": {join(changes)}" if changes else ""))
    if entry.granted_by:
        lines.append(say("report_granted", people=", ".join(entry.granted_by)))
    if entry.rejected_by:
        reason = f": {spell(entry.reason)}" if entry.reason else ""
        lines.append(say("report_rejected_by", person=entry.rejected_by) + reason)
    elif entry.reason:
        lines.append(say("report_error", error=spell(entry.reason)))
    return lines


def _entry(tx: Transaction, tenant: Tenant | None, call: Call, outcome: Outcome) -> Entry:
    entry = Entry(call_id=call.id, tool=call.tool, source=call.source, outcome=outcome)
    if call.grant_id:
        entry.grant_id, entry.granted_by = call.grant_id, grants.get(tx, call.grant_id).people
    if _was_found(call):
        return entry  # its own arguments were never sent, and need not be those that were
    editors = []
    if call.original_key or call.status is CallStatus.REJECTED:
        trail = [event for event in runs.events_of(tx, call.run_id) if event.data.get("call") == call.id]
        editors = [event.data["by"] for event in trail if event.type == EventType.APPROVAL_EDITED]
        decisions = (event.data.get("by") for event in trail if event.type == EventType.APPROVAL_DECIDED)
        entry.rejected_by = next(decisions, None) if call.status is CallStatus.REJECTED else None

    def stored(name: content_keys.Key[Any]) -> Json:
        return scrub_json(contents.get(tx, call.run_id, name))

    def version(name: content_keys.Key[Any]) -> JsonObject | None:
        # Without the tool's settings, nothing says which of its arguments are the host's own.
        if tenant is None or call.tool not in tenant.tools or not isinstance(arguments := stored(name), dict):
            return None
        return {key: value for key, value in arguments.items() if key not in tenant.tools[call.tool].fixed}

    current = content_keys.arguments(call.id)
    # What the gate refused may be an attacker's text, and was never going to be sent.
    if editors or (call.is_write and call.status not in (CallStatus.DENIED, CallStatus.INVALID)):
        entry.arguments = version(current)
    versions = [version(content_keys.superseded(current, number)) for number in range(len(editors))]
    entry.edits = [
        Edit(by=editor, changes=list(differences(was, now)))
        for editor, (was, now) in zip(editors, pairwise([*versions, entry.arguments]), strict=True)
    ]
    is_open_to_all = tenant and call.tool in tenant.tools and not tenant.is_confidential(call.tool)
    if call.status is CallStatus.REJECTED:
        entry.reason = stored(content_keys.rejection(call.id))
    elif call.status is CallStatus.FAILED and call.is_write and is_open_to_all:
        entry.reason = (stored(content_keys.outcome(call.id)) or {}).get("result")
    return entry


def _uncleared(
    tx: Transaction, config: Config, covered: Sequence[Run], entries: Collection[Entry]
) -> list[Entry]:
    """Find the entries whose details need the consent of the hooks on answers, and lack it."""
    if not (detailed := [entry for entry in entries if entry.has_details]):
        return []
    ids = [run.id for run in covered]
    stored = contents.named(tx, ids, [CLEARED, content_keys.HOOKS_ON_ANSWER])
    # A hook that objected to the answer may have left the configuration since.
    objected = any(
        result.decision != "flag"
        for run_id in ids
        for result in contents.parse_hook_results(stored.get((run_id, content_keys.HOOKS_ON_ANSWER)))
    )
    if not (objected or hooks_for(config, covered[0].tenant, "answer")):
        return []
    cleared = {fingerprint for run_id in ids for fingerprint in stored.get((run_id, CLEARED), ())}
    return [entry for entry in detailed if entry.fingerprint not in cleared]


def _sources(all_calls: Sequence[Call]) -> list[SourceRead]:
    times: dict[tuple[str | None, str], list[int]] = {}
    for call in all_calls:
        if call.status.has_result and not (call.is_write or call.is_built_in):
            times.setdefault((call.source, call.tool), []).append(call.closed_at or call.created_at)
    return [
        SourceRead(tool=tool, source=source, times=len(at), first_at=moment(min(at)), last_at=moment(max(at)))
        for (source, tool), at in times.items()
    ]
