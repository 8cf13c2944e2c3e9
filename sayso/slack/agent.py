"""Slack's agent surface: a thread's status, with its stop button, and a run's steps as a plan.

A status is an outbox row. Each run has its own, and those of one thread share a lane. Slack shows one status
for the whole thread, so the sender also looks at the thread's other runs, just before it calls Slack.
"""

from enum import StrEnum, auto

from sayso.db import Transaction, outbox, runs
from sayso.db.outbox import Address, Message
from sayso.jsondata import JsonObject
from sayso.models import Run, RunStatus

SET_STATUS = "agents.sessions.setStatus"
_AGENT_BLOCKS = "agent_blocks"


class Status(StrEnum):
    """In Slack's words. Of several runs in one thread, the status that is listed first is shown."""

    PROCESSING = auto()
    """The only one with a stop button."""
    SUSPENDED = auto()
    ACTIVE = auto()


def status_of(run: Run) -> Status:
    if run.finished:
        return Status.ACTIVE
    return Status.SUSPENDED if run.status is RunStatus.WAITING else Status.PROCESSING


def put_status(tx: Transaction, run: Run, address: Address, status: Status) -> None:
    """Owe Slack a run's status. Only a thread can have one."""
    if not address.thread_ts:
        return
    earlier = outbox.get_status(tx, run.id)
    if earlier is None and status is Status.ACTIVE and _is_alone_in_thread(tx, run):
        return  # its first status was left out, so there is none to end
    may_be_left_out = status is Status.PROCESSING and (earlier is None or earlier.progress)
    body = {"status": status, "thread": run.thread}
    outbox.put_status(tx, run.id, address, body, run_id=run.id, progress=may_be_left_out)


def _is_alone_in_thread(tx: Transaction, run: Run) -> bool:
    """Whether no other run's sender can have shown this run's status for the thread."""
    return run.thread is None or len(runs.in_thread(tx, run.thread, run.position - 1)) == 1


def restate(tx: Transaction, name: str, address: Address, thread: str | None) -> None:
    """Owe Slack a thread's status once more, as Slack may be showing another."""
    outbox.put_status(tx, name, address, {"thread": thread})


def open_runs(tx: Transaction, thread: str, address: Address) -> list[Run]:
    """List the unfinished runs that answer at this address. A direct conversation has several addresses."""
    found = runs.open_in_thread(tx, thread)
    return [run for run in found if run.reply_to and Address(**run.reply_to) == address]


def status_to_send(tx: Transaction, message: Message) -> Status:
    """Return the status of the whole thread. A row that was erased names neither status nor thread."""
    own, thread = Status(message.body.get("status", Status.ACTIVE)), message.body.get("thread")
    others = open_runs(tx, thread, message.address) if thread and own is not Status.PROCESSING else []
    statuses = [own, *(status_of(run) for run in others if run.front_id != message.run_id)]
    return min(statuses, key=list(Status).index)


def with_layout(body: JsonObject, content: list[JsonObject]) -> JsonObject:
    """Give a body a second set of blocks, which is sent in place of the first where Slack takes it."""
    return body | {_AGENT_BLOCKS: content}


def has_layout(body: JsonObject) -> bool:
    return _AGENT_BLOCKS in body


def laid_out(body: JsonObject, *, plain: bool) -> JsonObject:
    """Return a body as it is sent: with one of its two sets of blocks."""
    rest = {name: value for name, value in body.items() if name != _AGENT_BLOCKS}
    return rest if plain else rest | {"blocks": body[_AGENT_BLOCKS]}


def has_plan(body: JsonObject) -> bool:
    return any(block["type"] == "plan" for block in body.get("blocks", ()))
