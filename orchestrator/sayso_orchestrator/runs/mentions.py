"""Shows a model the names of the people and channels that a question from Slack mentions.

The stored question keeps only their ids. Anyone may choose a display name or a channel's name, so those are
labelled as untrusted, vouch for nothing, and never reach a workflow's pattern or the request for an intent.
A listed person is shown by their name in the configuration, which leaves the run trusted.
"""

import copy
import re
import time
from collections.abc import Iterable, Mapping

import structlog

from sayso.config.model import Slack
from sayso.db import Transaction
from sayso.jsondata import Json, clean_text, shorten
from sayso.models import RunState, content_keys
from sayso.queue.run_job import RunJob
from sayso.redaction import scrub
from sayso.slack.client import CALL_ERRORS, Failure, web_client
from sayso.times import moment
from sayso_orchestrator.planners.untrusted import label

log = structlog.get_logger()

LABELS = content_keys.Key[dict[str, str]]("mention labels")
"""The names that Slack sent inside the mentions, by id."""
NAMED_QUESTION = content_keys.Key[str]("named question")
"""The question as a model is shown it. It is kept only if the question mentions someone or somewhere."""

_MENTION = re.compile(r"<(?P<kind>@|#|!subteam\^)(?P<id>[A-Z0-9_]{1,40})(?:\|(?P<label>[^<>]*))?>")
_MOST_NAMED = 20
_LONGEST_NAME = 80
_PATIENCE_SECONDS = 5


def labels_in(markup: str) -> dict[str, str]:
    return {found["id"]: found["label"] for found in _MENTION.finditer(markup) if found["label"]}


def without_labels(markup: str) -> str:
    return _MENTION.sub(r"<\g<kind>\g<id>>", markup)


def keep_labels(state: RunState, labels: Mapping[str, str]) -> None:
    if labels:
        state.keep(LABELS, {key: _tidy(name) for key, name in labels.items()})


def name_mentions(job: RunJob) -> None:
    """Store the question with its names, before an agent's first step. An id with no name stays as it is."""
    run, question = job.run, job.state.question
    if run.steps or run.mandate or not run.slack_user or run.planner_kind != "agent":
        return
    kinds = {found["id"]: found["kind"] for found in _MENTION.finditer(question)}
    if not kinds or NAMED_QUESTION in job.state:
        return
    listed = {entry.slack: name for name, entry in job.tenant.people.items() if entry.slack}
    others, labels = [key for key in kinds if key not in listed][:_MOST_NAMED], job.state.get(LABELS) or {}
    chosen = {key: labels[key] for key in others if labels.get(key)}
    chosen |= ask_slack(job.config.slack, ((kinds[key], key) for key in others if key not in chosen))
    is_untrusted = bool(chosen)

    def named(found: re.Match[str]) -> str:
        key, sign = found["id"], "#" if found["kind"] == "#" else "@"
        # A label is long, so a repeated mention is left as its id.
        name = label(chosen.pop(key), "name", moment(run.created_at)) if key in chosen else listed.get(key)
        return f"{sign}{name} (Slack id {key})" if name else found[0]

    text = _MENTION.sub(named, question)

    def transition(_tx: Transaction, state: RunState) -> None:
        state.resume(job.lease.claimed_at)
        state.keep(NAMED_QUESTION, text)
        state.expose(untrusted=is_untrusted)

    job.commit(transition)


def ask_slack(slack: Slack | None, mentions: Iterable[tuple[str, str]]) -> dict[str, str]:
    names, deadline = {}, time.monotonic() + _PATIENCE_SECONDS
    for kind, key in mentions:
        try:
            if time.monotonic() < deadline and (name := _name_of(slack, kind, key)):
                names[key] = _tidy(name)
        except CALL_ERRORS as error:
            log.warning("Slack did not name a mention", mention=key, cause=Failure.of(error).cause)
    return names


def _name_of(slack: Slack | None, kind: str, key: str) -> Json:
    client = copy.copy(web_client(slack))
    client.timeout = _PATIENCE_SECONDS
    if kind == "@":
        user = client.users_info(user=key)["user"]
        return (user.get("profile") or {}).get("display_name") or user.get("real_name") or user.get("name")
    if kind == "#":
        channel = client.conversations_info(channel=key)["channel"]
        # The bot may be in a private channel that the asker is not to know of.
        return None if channel.get("is_private") else channel.get("name")
    return None


def _tidy(name: str) -> str:
    return shorten(scrub(" ".join(clean_text(name).split())).lstrip("@#"), _LONGEST_NAME)
