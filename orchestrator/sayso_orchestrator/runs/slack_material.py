"""Fetches a Slack question's thread and files before its first step, and attaches them with its forwards.

Slack waits only three seconds for an event to be acknowledged, so the listener just stores the `Material`.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import structlog

from sayso.config.model import Config
from sayso.db import Transaction, contents, runs
from sayso.errors import BacklogFull
from sayso.jsondata import JsonObject, shorten
from sayso.messages import translator_for
from sayso.models import Actor, Attachment, JobResult, RunState, WaitFor, content_keys
from sayso.people import person_for_slack_user
from sayso.queue.run_job import RunJob
from sayso.slack import threads
from sayso.slack.client import CALL_ERRORS, Failure, web_client
from sayso.slack.material import Material, SharedFile, files_in, forwards_in, message_key, words_in
from sayso_orchestrator.runs.attachments import attach
from sayso_orchestrator.runs.history import MOST_EARLIER_EXCHANGES, shares_attachments
from sayso_orchestrator.runs.uploads import MOST_FILES, file_ids_of, give_files, store_file

log = structlog.get_logger()

_TO_FETCH = content_keys.Key[Material]("to fetch from slack")
_TRIES = content_keys.Key[int]("tries to fetch")
_READ_UP_TO = content_keys.Key[str]("thread read up to")
"""The `ts` before which this run has read its thread. Follow-ups go on from there."""

_MOST_TRIES = 3
_MOST_EARLIER_QUESTIONS = 1000
_LONGEST_MESSAGE = 4000
_SHARE_OF_DEADLINE = 0.5


class _SlackIsBusy(Exception):
    def __init__(self, seconds: int) -> None:
        self.seconds = seconds


def expect_material(state: RunState, config: Config, material: Material | None) -> None:
    """Note in a new run what is to be fetched. A workflow reads none of it, so nothing is fetched for one."""
    if material is None:
        return
    if state.run.planner_kind != "workflow":
        state.keep(_TO_FETCH, material)
    else:
        files = [Attachment("file", file["name"]) for file in material["files"]]
        attach(state, config, [*_forwards(config, state.run.tenant, material), *files])


def pass_on_material(state: RunState, successor: RunState, config: Config) -> None:
    """Give a successor what the run stopped too early to fetch."""
    expect_material(successor, config, state.get(_TO_FETCH))


def fetch_material(job: RunJob, asker: Actor) -> JobResult | None:
    """Attach what is still to be fetched. If Slack is busy, return the wait after which to try again."""
    if (material := job.state.get(_TO_FETCH)) is None:
        return None
    tries = (job.state.get(_TRIES) or 0) + 1
    fetch = _Fetch(job, asker, material, may_wait=tries < _MOST_TRIES)
    try:
        found = fetch.attachments()
    except _SlackIsBusy as busy:
        seconds = busy.seconds

        def wait(_tx: Transaction, state: RunState) -> JobResult:
            state.resume(job.lease.claimed_at)
            state.keep(_TRIES, tries)
            return WaitFor(seconds)

        return job.end(wait)

    def store(tx: Transaction, state: RunState) -> None:
        state.resume(job.lease.claimed_at)
        state.remove(_TO_FETCH)
        attach(state, job.config, found)
        give_files(tx, state.run, file_ids_of(found))
        if fetch.has_read_thread:
            state.keep(_READ_UP_TO, material["ts"])

    return job.commit(store)


def _forwards(config: Config, tenant_id: str, material: Material) -> list[Attachment]:
    say = translator_for(config, tenant_id)
    return [
        Attachment("forward", say("forward_name", author=forward["author"]), forward["text"])
        for forward in material["forwards"]
    ]


@dataclass
class _Thread:
    messages: list[JsonObject] = field(default_factory=list)
    unread: str | None = None


class _Fetch:
    """One try at fetching. Whatever cannot be had becomes an attachment that says why."""

    def __init__(self, job: RunJob, asker: Actor, material: Material, *, may_wait: bool) -> None:
        self._job, self._asker, self._material, self._may_wait = job, asker, material, may_wait
        self._deadline = time.monotonic() + job.seconds_left * _SHARE_OF_DEADLINE
        self.has_read_thread = False

    def attachments(self) -> list[Attachment]:
        job, material = self._job, self._material
        thread = self._thread(material["thread_ts"]) if material["thread_ts"] else _Thread()
        above = [file for message in reversed(thread.messages) for file in files_in(message)]
        others = [
            *_forwards(job.config, job.run.tenant, material),
            *self._files([*material["files"], *above]),
        ]
        if not (thread.messages or thread.unread):
            return others
        # Its share is fitted here, because `attach` would cut the end, where the latest messages are.
        room = job.config.limits.result_bytes_shown // (1 + sum(item.content is not None for item in others))
        whole = [{"from": self._author(message), "text": words_in(message)} for message in thread.messages]
        kept = threads.within(
            [each | {"text": shorten(each["text"], _LONGEST_MESSAGE)} for each in whole], room
        )
        name = translator_for(job.config, job.run.tenant)("thread_name")
        unread = thread.unread or ("some_messages" if kept != whole else None)
        return [Attachment("thread", name, kept or None, unread), *others]

    def _thread(self, thread_ts: str) -> _Thread:
        """Read the messages that the model is not shown already, as earlier questions and their answers."""
        job, run, material = self._job, self._job.run, self._material
        with job.runtime.ledger.read(run.tenant) as tx:
            earlier = runs.earlier_in_thread(tx, run, _MOST_EARLIER_QUESTIONS, with_delegates=False)
            shown = [past.id for past in earlier[-MOST_EARLIER_EXCHANGES:] if shares_attachments(past, run)]
            stored = contents.named(tx, shown, [_READ_UP_TO, content_keys.ATTACHMENTS_SHOWN])
        since = max((ts for (_, name), ts in stored.items() if name == _READ_UP_TO), key=Decimal, default="0")
        try:
            above, is_all = threads.messages_above(
                web_client(job.config.slack), material["channel"], thread_ts, material["ts"], since
            )
        except CALL_ERRORS as error:
            return _Thread(unread=self._why(error))
        self.has_read_thread = True
        people = {past.slack_user: past.person for past in earlier}
        asked = {past.request_key: past.id for past in earlier if past.request_key}

        def is_new(message: JsonObject) -> bool:
            if (user := message.get("user")) in material["bot_users"]:
                return bool(message["ts"] == thread_ts)  # such as a schedule's post, or a card
            key = message_key(material["channel"], message["ts"])
            if not (run_id := asked.get(job.runtime.keys.request_key(people.get(user), key))):
                return True
            # A workflow, or a run that stopped early, has not read what came with its question.
            was_read = (run_id, content_keys.ATTACHMENTS_SHOWN) in stored
            return not was_read and bool(files_in(message) or forwards_in(message))

        new = list(filter(is_new, above))
        kept = threads.first_and_latest(new)
        return _Thread(kept, None if is_all and len(kept) == len(new) else "some_messages")

    def _author(self, message: JsonObject) -> str:
        if message.get("bot_id"):
            name = (
                (message.get("bot_profile") or {}).get("name") or message.get("username") or message["bot_id"]
            )
            return f"app: {name}"
        return person_for_slack_user(self._job.tenant, message.get("user") or "?")

    def _files(self, files: Sequence[SharedFile]) -> Iterator[Attachment]:
        distinct: dict[str, SharedFile] = {}
        for file in files:
            distinct.setdefault(file["id"], file)
        wanted = list(distinct.values())
        # All are described first. That can end this try, and nothing should have been stored by then.
        described = [self._describe(file) for file in wanted[:MOST_FILES]]
        yield from (each if isinstance(each, Attachment) else self._download(each) for each in described)
        if rest := wanted[MOST_FILES:]:
            yield Attachment("file", ", ".join(file["name"] for file in rest), unread="too_many_files")

    def _describe(self, file: SharedFile) -> JsonObject | Attachment:
        """Return what Slack says of the file, or else an attachment that says why it is unread."""
        if time.monotonic() > self._deadline:
            return Attachment("file", file["name"], unread="unavailable")
        try:
            described = web_client(self._job.config.slack).files_info(file=file["id"])["file"]
        except CALL_ERRORS as error:
            return Attachment("file", file["name"], unread=self._why(error))
        if file["is_forwarded"] and not self._is_open_to_asker(described):
            return Attachment("file", file["name"], unread="no_access")
        return {**described, "name": described.get("name") or file["name"]}

    def _download(self, file: JsonObject) -> Attachment:
        from sayso.slack.downloads import NotFetched, download

        config = self._job.config
        try:
            data = download(web_client(config.slack), file, config.limits.file_bytes, self._deadline)
            return store_file(self._job.runtime, self._asker, file["name"], data)
        except NotFetched as fault:
            log.warning("file not fetched from Slack", cause=fault.why)
            return Attachment("file", file["name"], unread=fault.why)
        except BacklogFull:
            return Attachment("file", file["name"], unread="too_many_files")

    def _is_open_to_asker(self, file: JsonObject) -> bool:
        """A program can make up a forward. It must not get a file that only the bot may read."""
        places = [place for kind in ("channels", "groups", "ims") for place in file.get(kind) or ()]
        is_own = file.get("user") == self._job.run.slack_user
        return is_own or bool(file.get("is_public")) or self._material["channel"] in places

    def _why(self, error: Exception) -> str:
        failure = Failure.of(error)
        log.warning("could not read from Slack", method=failure.method, cause=failure.cause)
        if failure.refused and failure.retry_after is None:
            return "missing_scope" if failure.cause == "missing_scope" else "no_access"
        seconds = failure.retry_after or 1
        if self._may_wait and time.monotonic() + seconds < self._deadline:
            raise _SlackIsBusy(seconds)
        return "unavailable"
