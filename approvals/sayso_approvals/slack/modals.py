"""The modals behind a card's buttons. One that approves shows everything whole, or is not offered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sayso.jsondata import JsonObject, canonical
from sayso.messages import Translator
from sayso.slack import blocks
from sayso_approvals import wording
from sayso_approvals.edit_fields import Field
from sayso_approvals.models import LONGEST_REASON
from sayso_approvals.slack.forms import input_block
from sayso_approvals.views import ApprovalView

APPROVE, REJECT, EDIT = "approval_approve", "approval_reject", "approval_edit"
INCIDENT = "approval_incident"
REASON = "reason"
PREVIEW = "edit_preview"

MOST_SIZE = 240_000  # Slack takes 250 kB
_QUESTION_ROOM = 6000
_CONTINUED = "… "
_WHOLE, _CUT = "whole", "cut"


@dataclass(frozen=True)
class Ticket:
    """What a button or a modal carries, to say which version of which approval it showed."""

    tenant_id: str
    approval_id: str
    digest: str
    is_whole: bool
    """Nothing that the decision rests on was cut from view."""

    @classmethod
    def read(cls, text: str) -> "Ticket":
        tenant_id, approval_id, digest, extent = text.split(" ")
        return cls(tenant_id, approval_id, digest, extent == _WHOLE)

    def __str__(self) -> str:
        return f"{self.tenant_id} {self.approval_id} {self.digest} {_WHOLE if self.is_whole else _CUT}"


@dataclass(frozen=True)
class Modals:
    """Builds one approval's modals. Those that approve are None if even a modal cannot hold everything."""

    say: Translator
    tenant_id: str
    view: ApprovalView

    def whole(self, *, to_confirm: bool = False) -> JsonObject | None:
        modal = self._approving(APPROVE, "modal_whole", _in_full(wording.arguments(self.say, self.view)))
        if to_confirm:
            modal["blocks"].insert(0, blocks.plain_section(self.say("confirm_why")))
        return _if_it_fits(modal)

    def editing(self, inputs: Sequence[Field], preview: Sequence[str] = ()) -> JsonObject | None:
        """Build the edit modal. It also shows each argument that is not one input, and `preview`'s lines."""
        say = self.say
        plain = (field for field in inputs if field.kind != "removal" and not field.is_looked_up)
        whole = {str(field.place[0]) for field in plain if len(field.place) == 1}
        kept = wording.arguments(say, self.view, leaving_out=whole)
        content = [blocks.plain_context(kept.title), *(input_block(say, field) for field in inputs)]
        content.append(blocks.actions(blocks.button(say("edit_preview"), PREVIEW, PREVIEW)))
        # The last line is the total, which a long list must not push out.
        content += [
            expanded(within("\n".join(part), _QUESTION_ROOM)) for part in (preview[:-1], preview[-1:]) if part
        ]
        if kept.lines:
            content += _in_full(wording.Part(say("modal_kept"), kept.lines))
        return _if_it_fits(self._approving(EDIT, "modal_edit", content))

    def exact(self) -> JsonObject | None:
        """Build a modal that only shows the arguments, as the tool will receive them."""
        lines = wording.exact(self.say, self.view).lines or [self.say("erased")]
        return _if_it_fits(_modal(self.say, "card_exact", _in_full(wording.Part(self.view.tool, lines))))

    def rejecting(self) -> JsonObject:
        reason = reason_input(self.say, "modal_reason", "modal_reason_hint")
        return self._form(REJECT, "card_reject", "card_reject", [reason])

    def reporting(self) -> JsonObject:
        note = reason_input(self.say, "incident_note", "incident_hint")
        return self._form(INCIDENT, "incident_button", "incident_send", [note])

    def _approving(self, callback_id: str, title: str, arguments: list[JsonObject]) -> JsonObject:
        content = [
            *arguments,
            *(block for part in wording.grounds(self.say, self.view) for block in _in_full(part)),
            blocks.plain_section(within(wording.asked_by(self.say, self.view), _QUESTION_ROOM)),
            blocks.plain_context(wording.why(self.say, self.view)),
        ]
        return self._form(callback_id, title, "card_approve", content)

    def _form(self, callback_id: str, title: str, submit: str, content: list[JsonObject]) -> JsonObject:
        say, view = self.say, self.view
        ticket = Ticket(self.tenant_id, view.id, view.digest, is_whole=callback_id in (APPROVE, EDIT))
        action = blocks.plain_section("\n".join([*wording.headline(say, view), wording.action(say, view)]))
        return form(say, callback_id, title, submit, str(ticket)) | {"blocks": [action, *content]}


def form(say: Translator, callback_id: str, title: str, submit: str, ticket: str) -> JsonObject:
    """Return a modal that can be submitted, with no blocks yet. `title` and `submit` are messages' keys."""
    button = blocks.plain_text(say(submit), blocks.MAX_MODAL_TITLE)
    return _modal(say, title, []) | {"callback_id": callback_id, "private_metadata": ticket, "submit": button}


def reason_input(say: Translator, label: str, hint: str) -> JsonObject:
    element = {"type": "plain_text_input", "action_id": REASON, "multiline": True}
    block = blocks.labelled_input(REASON, say(label), element | {"max_length": LONGEST_REASON})
    return block | {"optional": True, "hint": blocks.plain_text(say(hint), blocks.MAX_CONTEXT_TEXT)}


def notice(say: Translator, text: str, title: str = "modal_refused") -> JsonObject:
    return _modal(say, title, [blocks.plain_section(text)])


def _modal(say: Translator, title: str, content: list[JsonObject]) -> JsonObject:
    heading, close = (blocks.plain_text(say(key), blocks.MAX_MODAL_TITLE) for key in (title, "modal_close"))
    return {"type": "modal", "title": heading, "close": close, "blocks": content}


def _if_it_fits(modal: JsonObject) -> JsonObject | None:
    is_small = blocks.serialised_size([modal]) <= MOST_SIZE
    return modal if is_small and len(modal["blocks"]) <= blocks.MAX_VIEW_BLOCKS else None


def fits(text: str, room: int) -> bool:
    """Whether a text fits a section, and takes at most `room` serialised, where a character may take 12."""
    return len(text) <= blocks.MAX_SECTION_TEXT and len(canonical(text)) <= room


def within(text: str, room: int) -> str:
    """Cut a text until it `fits`."""
    if fits(text, room):
        return text
    kept = text[: blocks.MAX_SECTION_TEXT - len(blocks.CUT_MARK)]
    while kept and (size := len(canonical(kept + blocks.CUT_MARK))) > room:
        kept = kept[: min(len(kept) * room // size, len(kept) - 1)]
    return kept + blocks.CUT_MARK


def _in_full(part: wording.Part) -> list[JsonObject]:
    """Return blocks that show all of a part, however long it is."""
    return [blocks.plain_context(part.title), *map(expanded, sections(part.lines))]


def expanded(text: str) -> JsonObject:
    """Return a section that Slack will not fold behind "see more"."""
    return blocks.plain_section(text) | {"expand": True}


def sections(lines: Sequence[str]) -> Iterator[str]:
    text = ""
    for piece in (piece for line in lines for piece in _pieces(line)):
        if text and len(text) + 1 + len(piece) > blocks.MAX_SECTION_TEXT:
            yield text
            text = ""
        text += f"\n{piece}" if text else piece
    if text:
        yield text


def _pieces(line: str) -> Iterator[str]:
    """Split a long line. Later pieces are marked, so that none can pass for a line of its own."""
    mark, start = "", 0
    while len(line) - start > (room := blocks.MAX_SECTION_TEXT - len(mark)):
        end = line.rfind(" ", start + room - 100, start + room) + 1 or start + room
        yield mark + line[start:end]
        mark, start = _CONTINUED, end
    yield mark + line[start:]
