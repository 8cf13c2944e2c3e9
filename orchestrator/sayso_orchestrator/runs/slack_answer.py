"""Posts a run's answer, with its report beneath it."""

import textwrap
from collections.abc import Iterator, Sequence

from sayso.config.model import Config, Tenant
from sayso.db import Transaction
from sayso.jsondata import JsonObject
from sayso.messages import Translator, translator_for
from sayso.models import Run, RunState, StopReason, content_keys
from sayso.people import slack_user_of
from sayso.slack import blocks, mrkdwn
from sayso.slack.markdown import to_messages
from sayso.slack.notices import askers_address, tell_asker
from sayso_orchestrator.runs.memory import ShownFact, disputes_in_words, shown_to, sources_in_words
from sayso_orchestrator.runs.progress import reminder_of_question
from sayso_orchestrator.runs.reports import Report, SourceRead, lines_of, parse_unread, report_of, title_of

WRONG = "answer_is_wrong"

# Leave room for a heading, and for what delivery adds.
_FOOTER_LINE_SIZE = blocks.MAX_CONTEXT_TEXT - 100
_MESSAGE_SIZE = blocks.MAX_MESSAGE_SIZE - 200
# One character can take twelve when it is serialised, and a block has to fit in a message.
_PIECE_LENGTH = _MESSAGE_SIZE // 13
_MOST_DETAILED = 20


def post_answer(tx: Transaction, state: RunState, config: Config, answer: str) -> None:
    """Post the answer as new messages, since an edit notifies nobody."""
    run = state.run
    if (address := askers_address(run)) is None:
        return
    say, tenant = translator_for(config, run.tenant), config.tenants.get(run.tenant)
    parts = to_messages(answer, tenant.slack.link_hosts if tenant and tenant.slack else ())
    parts[0][:0] = reminder_of_question(tx, say, run, address)
    facts = shown_to(tx, run.id) if tenant and tenant.memory.sources else []
    report = report_of(tx, config, run)
    footer = [say("sources", sources=names) for names in _listed(report.sources)]
    if run.planner_kind == "scripted":
        footer.append(say("scripted"))
    for block in [
        *_call_for_a_person(state, tenant),
        *_unread(say, state),
        *_account(say, report),
        *map(blocks.mrkdwn_context, footer),
        *_on_memory(say, run, facts),
    ]:
        longer = [*parts[-1], block]
        if len(longer) > blocks.MAX_MESSAGE_BLOCKS or blocks.serialised_size(longer) > _MESSAGE_SIZE:
            parts.append([])
        parts[-1].append(block)
    for number, content in enumerate(parts):
        preview = say("answer_part", number=number + 1, count=len(parts)) if number else answer
        tell_asker(tx, state.run, f"answer:{run.id}:{number}", preview, content)


def _call_for_a_person(state: RunState, tenant: Tenant | None) -> list[JsonObject]:
    """Mention the person to whom the run was handed. The answer's own text can notify nobody."""
    run = state.run
    if tenant is None or run.private or run.stop_reason is not StopReason.HUMAN_DECISION_REQUIRED:
        return []
    brief = state.get(content_keys.HANDOFF_TO_A_PERSON)
    user = slack_user_of(tenant, brief["to"]) if brief else None
    return [blocks.mrkdwn_section(blocks.user_mention(user))] if user else []


def _unread(say: Translator, state: RunState) -> list[JsonObject]:
    lines = (item.in_words(say) for item in parse_unread(state.get(content_keys.UNREAD)))
    return [blocks.plain_section(blocks.defang(line, bare_domains=False)) for line in lines]


def _account(say: Translator, report: Report) -> list[JsonObject]:
    """Lay out the entries. Late in a long list, those that no approver touched lose their values."""
    entries = [
        entry if place < _MOST_DETAILED or entry.edits or entry.rejected_by else entry.without_details()
        for place, entry in enumerate(report.entries)
    ]
    lines = lines_of(say, entries, withheld=report.withheld)
    if entries != report.entries:
        lines.append(say("report_shortened"))
    harmless = (blocks.defang(line, bare_domains=False) for line in lines)
    wrapper = textwrap.TextWrapper(_PIECE_LENGTH, subsequent_indent="    … ")
    pieces = [piece for line in harmless for piece in wrapper.wrap(line)]
    sections = [blocks.plain_section(text) for text in mrkdwn.pack(pieces, "\n", blocks.MAX_SECTION_TEXT)]
    return [blocks.plain_context(say("report_heading")), *sections] if sections else []


def _on_memory(say: Translator, run: Run, facts: Sequence[ShownFact]) -> list[JsonObject]:
    if not facts:
        return []
    return [
        blocks.plain_context(sources_in_words(say, facts)),
        *map(blocks.plain_section, disputes_in_words(say, facts)),
        blocks.actions(blocks.button(say("wrong"), WRONG, f"{run.tenant} {run.id}")),
    ]


def _listed(sources: Sequence[SourceRead]) -> Iterator[str]:
    """List the tools that were read, each with the time of its first and last call."""
    entries = []
    for read in sources:
        minutes = dict.fromkeys(at.timestamp() // 60 for at in (read.first_at, read.last_at))
        when = " \N{EN DASH} ".join(blocks.date(minute * 60) for minute in minutes)
        count = f" \N{MULTIPLICATION SIGN}{read.times}" if read.times > 1 else ""
        entries.append(f"{blocks.escape(title_of(read))}{count} ({when})")
    return mrkdwn.pack(entries, ", ", _FOOTER_LINE_SIZE)
