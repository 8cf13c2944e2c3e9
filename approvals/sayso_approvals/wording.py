"""An approval in lines of plain text, for cards, modals and the terminal.

Whatever someone else wrote stays on its one line, in quotes, with nothing in it unseen. So it cannot
pass for another argument, or for Sayso's own words.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from sayso.config.values import format_duration
from sayso.jsondata import readable, shorten
from sayso.messages import Translator
from sayso.models import CallStatus
from sayso.slack.blocks import CUT_MARK
from sayso_approvals import labels, layout
from sayso_approvals.grants import GrantLimits, GrantView
from sayso_approvals.models import ApprovalStatus
from sayso_approvals.quoting import name_of as name_of
from sayso_approvals.quoting import one_line as one_line
from sayso_approvals.quoting import quoted as quoted
from sayso_approvals.views import ApprovalView, VoteView

# The arguments are shown whole elsewhere on the card, so these need only be recognised.
_MOST_ORIGINS = 5
_LONGEST_TARGET = 80


@dataclass(frozen=True)
class Part:
    title: str
    lines: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def action(say: Translator, view: ApprovalView) -> str:
    what = say("card_action", tool=view.tool, source=view.source, effect=say(f"effect_{view.effect}"))
    return f"{what}: {one_line(view.description)}" if view.description else what


def total(say: Translator, view: ApprovalView | GrantView) -> list[str]:
    return [f"{say('card_total')}: {view.card.total.text}"] if view.card.total else []


def headline(say: Translator, view: ApprovalView) -> list[str]:
    """Return the tool's label and the call's total, where the configuration gives them."""
    return [*([view.card.title] if view.card.title != view.tool else []), *total(say, view)]


def arguments(say: Translator, view: ApprovalView, leaving_out: Collection[str] = ()) -> Part:
    if view.arguments is None:
        return Part(view.tool, [say("erased")])
    shown = [entry for entry in view.card.entries if entry.path not in leaving_out]
    lines = [*layout.lines_of(say, shown), *removed(say, view)]
    kind = "extracted" if view.planner_kind == "workflow" and view.has_model else view.planner_kind
    title = say(f"card_arguments_{kind}", planner=view.planner)
    return Part(title, lines if lines or leaving_out else [say("card_no_arguments")])


def removed(say: Translator, view: ApprovalView) -> list[str]:
    names = [name_of(name) for name in view.proposed_arguments or () if name not in (view.arguments or ())]
    return [say("card_removed", names=", ".join(names))] if names else []


def exact(say: Translator, view: ApprovalView) -> Part:
    """Return the arguments as the tool will receive them: each under its own name, as JSON."""
    lines = [f"{name_of(name)}: {quoted(value)}" for name, value in (view.arguments or {}).items()]
    return Part(say("card_exact"), lines)


def is_reworded(say: Translator, view: ApprovalView) -> bool:
    """Whether the card shows any argument otherwise than `exact` does."""
    shown = (f"{entry.label}: {entry.text}" for entry in view.card.entries)
    return any(line != exactly for line, exactly in zip(shown, exact(say, view).lines, strict=False))


def grounds(say: Translator, view: ApprovalView) -> list[Part]:
    """Describe what the decision rests on: the question, the precheck's state, origins and flags."""
    parts = [Part(say("card_mismatch"), [one_line(view.mismatch)])] if view.mismatch else []
    if view.changes:
        parts.append(Part(say("edit_changes_made"), [change.line for change in view.changes]))
    if state := view.state:
        lines = [quoted(state.value)]
        if state.value and isinstance(state.value, dict):
            lines = [f"{name_of(name)}: {quoted(value)}" for name, value in state.value.items()]
        parts.append(Part(say("card_state", tool=state.tool, when=say.time(state.read_at)), lines))
    if view.origins:
        traced = _origins(say, view)
        # The count is in the title, which a card never cuts off.
        more = len(view.origins[_MOST_ORIGINS:]) + view.origins_left_out
        parts.append(Part(say("card_origins_and_more" if more else "card_origins", count=more), traced))
    if view.flags:
        flags = [say("hook_flag", hook=flag.hook, reason=one_line(flag.reason)) for flag in view.flags]
        parts.append(Part(say("card_flags"), flags))
    return parts


def state_changes(say: Translator, view: ApprovalView) -> list[Part]:
    lines = [
        (f"{name_of(change.path)}: " if change.path else "") + f"{quoted(change.was)} → {quoted(change.now)}"
        for change in view.state_changes
    ]
    return [Part(say("card_changes"), lines)] if lines else []


def asked_by(say: Translator, view: ApprovalView) -> str:
    who = say("card_asked_by", person=view.requester)
    return who if view.question is None else f"{who}: {quoted(view.question)}"


def why(say: Translator, view: ApprovalView) -> str:
    return say("card_why", reason=one_line(view.reason))


def standing(say: Translator, view: ApprovalView) -> list[str]:
    """Describe the votes so far, or how the approval ended."""
    if view.status is ApprovalStatus.PENDING:
        lines = _needs(say, view)
        if supporters := _supporters(say, view):
            lines.append(say("card_votes", people=supporters))
    else:
        lines = [outcome(say, view) if not view.status.is_open else say("card_checking")]
    if change := view.drill and view.drill.change:
        was, now = quoted(change.was), quoted(change.now)
        lines.append(say("drill_change", path=name_of(change.path), was=was, now=now))
    lines += _grant_standing(say, view)
    if editors := dict.fromkeys(voter(say, vote) for vote in view.votes if vote.verdict == "edit"):
        is_reset = view.status.is_open and any(vote.superseded_at for vote in view.votes)
        lines.append(
            say("card_edited_and_reset" if is_reset else "card_edited_by", people=", ".join(editors))
        )
    if view.rejection_reason:
        lines.append(say("card_reason", reason=quoted(view.rejection_reason)))
    return lines


def outcome(say: Translator, view: ApprovalView) -> str:
    """Describe how a closed approval ended."""
    if view.drill:
        return view.drill.words
    if view.status is ApprovalStatus.APPROVED:
        return f"{say('card_approved', person=_supporters(say, view))} {say(f'card_call_{_fate(view)}')}"
    if view.status is ApprovalStatus.WITHDRAWN and view.call_status is not CallStatus.CANCELLED:
        return say("card_unchecked")
    rejections = (voter(say, vote) for vote in view.votes if vote.verdict == "reject")
    return say(f"card_{view.status}", person=next(rejections, view.decided_by))


def voter(say: Translator, vote: VoteView) -> str:
    if vote.on_behalf_of is None:
        return vote.person
    return say("card_voter_for", person=vote.person, absent=vote.on_behalf_of)


def grant_offer(say: Translator, view: ApprovalView, limits: GrantLimits) -> list[str]:
    """Explain what a grant for this call would allow."""
    what = say("grant_explained", person=view.requester, tool=view.card.title, planner=view.planner)
    is_shared = len(view.needs) > 1 or any(need.quorum > 1 for need in view.needs)
    leeway = grant_leeway(say, limits, view)
    return [what, leeway, *([say("grant_needs_all")] if is_shared else [])]


def grant_leeway(say: Translator, grant: GrantLimits | GrantView, call: ApprovalView | GrantView) -> str:
    name = partial(labels.of_pattern, call.card, call.arguments)
    paths = {"grant_may_vary": grant.may_vary, "grant_may_lower": grant.may_lower}
    parts = [say(key, paths=", ".join(map(name, listed))) for key, listed in paths.items() if listed]
    return " ".join([*parts, say("grant_rest_equal" if parts else "grant_all_equal")])


def grant_in_force(say: Translator, grant: GrantView) -> list[str]:
    about = vars(grant) | {"tool": grant.card.title, "people": ", ".join(grant.granted_by)}
    what = say("grant_in_force", **about, when=say.time(grant.expires_at))
    given = layout.lines_of(say, grant.card.entries) or [say("card_no_arguments")]
    return [what, grant_leeway(say, grant, grant), *total(say, grant), *given]


def _grant_standing(say: Translator, view: ApprovalView) -> list[str]:
    if grant := view.grant:
        if grant.revoked_by:
            return [say("grant_revoked", person=grant.revoked_by)]
        people = ", ".join(grant.granted_by)
        return [say("grant_given", **vars(grant), people=people, when=say.time(grant.expires_at))]
    offers = {vote.person: vote.grant for vote in view.votes if vote.grant and not vote.superseded_at}
    if view.status is not ApprovalStatus.PENDING:
        return [say("grant_not_given")] if offers and view.status is ApprovalStatus.APPROVED else []
    return [
        say("grant_offered", person=person, length=format_duration(terms.length), times=terms.times)
        for person, terms in offers.items()
    ]


def _origins(say: Translator, view: ApprovalView) -> list[str]:
    """Say where values came from, under the card's labels. Whole values of one origin share a line."""
    on_card = labels.by_path(view.card, view.arguments)
    alike: dict[tuple[str, int | None], list[tuple[str, str]]] = {}
    for position, origin in enumerate(view.origins[:_MOST_ORIGINS]):
        label, text, is_whole = name_of(origin.path), quoted(_shortened(origin.value)), False
        if shown := on_card.get(origin.path):
            label, is_whole = shown.label(), readable(shown.value) == origin.value
            if is_whole and shown.text and not isinstance(shown.value, str):
                text = shown.text
        # A part of a value, such as a link in a text, is always spelled out.
        alike.setdefault((one_line(origin.words), None if is_whole else position), []).append((label, text))
    return [
        say("origin_of_each", labels=", ".join(label for label, _ in values), words=words)
        if len(values) > 1
        else f"{values[0][0]}: {values[0][1]} {words}"
        for (words, _), values in alike.items()
    ]


def _shortened(target: str) -> str:
    return shorten(target, _LONGEST_TARGET, mark=CUT_MARK, keep=_LONGEST_TARGET)


def _fate(view: ApprovalView) -> str:
    if view.call_status.is_open and view.call_status is not CallStatus.UNKNOWN:
        return "under_way"
    return "changed" if view.state_changes and view.call_status is CallStatus.FAILED else view.call_status


def _needs(say: Translator, view: ApprovalView) -> list[str]:
    stages = max((need.stage for need in view.needs), default=1)
    present = next((need.stage for need in view.needs if not need.is_met), stages)
    lines = []
    for need in view.needs:
        wording = "card_need_escalated" if need.backup_role else "card_need"
        words = say(
            "card_need_later" if need.stage > present else wording, **vars(need), backup=need.backup_role
        )
        lines.append(say("card_stage", stage=need.stage, stages=stages, words=words) if stages > 1 else words)
    if uncounted := max((need.uncounted for need in view.needs if not need.is_met), default=0):
        lines.append(say("card_uncounted", count=uncounted))
    return lines


def _supporters(say: Translator, view: ApprovalView) -> str:
    return ", ".join(voter(say, vote) for vote in view.votes if not vote.superseded_at)
