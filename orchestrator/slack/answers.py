"""Posts a run's answer to the thread that asked, with what the ledger shows that it rests on."""

from collections.abc import Sequence

from sayso.config.model import Config
from sayso.jsondata import JsonObject
from sayso.ledger.calls import Call
from sayso.ledger.change import RunChange
from sayso.messages import Voice, voice_of
from sayso.slack import blocks
from sayso.slack.markdown import to_messages
from sayso.slack.notices import tell_asker

_MOST_LISTED = 6


def post_answer(change: RunChange, config: Config, made: Sequence[Call], answer: str) -> None:
    if change.run.reply_to is None:
        return
    parts = to_messages(answer) or [[blocks.plain_section(answer)]]
    parts[-1] += _footer(voice_of(config, change.run.tenant), change.run.planner_kind, made)
    for number, content in enumerate(parts):
        tell_asker(change, f"answer:{change.run.id}:{number}", answer if number == 0 else "…", content)


def _footer(say: Voice, planner_kind: str, made: Sequence[Call]) -> list[JsonObject]:
    done = [call for call in made if call.status.has_result]
    lines = []
    if reads := [call for call in done if not call.is_write]:
        lines.append(say("sources", sources=_listed(reads)))
    if writes := [call for call in done if call.is_write]:
        lines.append(say("changes", changes=_listed(writes)))
    if planner_kind == "scripted":
        lines.append(say("scripted"))
    return [blocks.mrkdwn_context(line) for line in lines]


def _listed(done: Sequence[Call]) -> str:
    latest = {f"{call.source} {call.tool}": call.closed_at or call.created_at for call in done}
    entries = [f"{blocks.escape(name)} ({blocks.date(at / 1000)})" for name, at in latest.items()]
    left_out = len(entries) - _MOST_LISTED
    return ", ".join(entries[:_MOST_LISTED]) + (f" +{left_out}" if left_out > 0 else "")
