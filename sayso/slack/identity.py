"""Finds the person behind a Slack event, command or click, and keeps the copy of user groups current.

A process takes a group's turn in the ledger before it asks Slack for the members. So there is one
request at a time, however many people speak, and a pause after a failure.
"""

import copy
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

import structlog

from sayso.config.model import Config
from sayso.db import Transaction, jobs, memberships
from sayso.db.memberships import TRUSTED_FOR_MS, Group
from sayso.db.outbox import Address
from sayso.errors import BadInput, Conflict, Forbidden, NotFound
from sayso.jsondata import JsonObject
from sayso.messages import translator_for
from sayso.models import Actor, Done, JobResult, Lease, Task, WaitFor
from sayso.people import listed_actor, person_for_slack_user
from sayso.runtime import Runtime
from sayso.slack.client import CALL_ERRORS, Failure, web_client
from sayso.slack.grid import PeopleUnavailable, installation_of, is_colleague
from sayso.slack.notices import is_direct

log = structlog.get_logger()

_FRESH_MS = 60_000
# Slack waits 3 s for its answer.
_PATIENCE_SECONDS = 1.5
REFUSALS = (BadInput, Conflict, Forbidden, NotFound)


@dataclass(frozen=True)
class Sender:
    user: str
    workspace: str | None
    """Where the app is installed."""
    is_outsider: bool = False
    """They belong to another company, and speak through Slack Connect."""

    @classmethod
    def of(cls, config: Config, body: JsonObject) -> "Sender":
        """Raises `PeopleUnavailable` when only Slack can tell, and cannot be asked."""
        if event := body.get("event"):
            user, own_team = event["user"], event.get("user_team") or event.get("team")
        elif "command" in body:
            user, own_team = body["user_id"], None
        else:
            user, own_team = body["user"]["id"], body["user"].get("team_id")
        if not isinstance(user, str) or not user.isascii() or not user.isidentifier():
            raise ValueError("This is not a Slack user's id.")
        home = installation_of(config, body)
        return cls(user, home.workspace, is_outsider=not is_colleague(config, body, home, user, own_team))


def tenants_in(config: Config, workspace: str | None) -> list[str]:
    return [
        name for name, tenant in config.tenants.items() if tenant.slack and tenant.slack.team_id == workspace
    ]


class Click:
    """A click on a button, or a modal's submission, for the tenant that the button or modal names."""

    def __init__(self, runtime: Runtime, body: JsonObject, tenant_id: str) -> None:
        self.runtime, self.body, self.tenant_id = runtime, body, tenant_id
        self.config, self.sender = runtime.config, Sender.of(runtime.config, body)
        self.say = translator_for(self.config, tenant_id)

    @property
    def place(self) -> Address:
        """Where it was clicked, for the sender's eyes only. For the Home tab, it is their direct messages."""
        if self.body["container"].get("type") == "view":
            return Address(self.sender.user)
        container, message = self.body["container"], self.body.get("message") or {}
        channel, thread_ts = container["channel_id"], container.get("thread_ts") or message.get("thread_ts")
        return Address(channel, thread_ts, None if is_direct(channel) else self.sender.user)

    def answer(self, handler: Callable[[], str | None]) -> str | None:
        """Call a handler if the click is from the tenant's workspace. Return its reply, or its refusal."""
        if self.tenant_id not in tenants_in(self.config, self.sender.workspace):
            log.warning("click from an unknown workspace", workspace=self.sender.workspace)
            return None
        try:
            return handler()
        except REFUSALS as refusal:
            return str(refusal)
        except GroupsUnavailable:
            return self.say("groups_unavailable")


def slack_actor(runtime: Runtime, tenant_id: str, body: JsonObject, *, fresh: bool = False) -> Actor | None:
    """Return the sender, or None for a stranger or an outsider. Call it outside any transaction.

    With `fresh`, no role rests on a membership that was read more than a minute ago.
    Raises `GroupsUnavailable` when the answer depends on a group that Slack cannot be asked about.
    """
    sender = Sender.of(runtime.config, body)
    if sender.is_outsider or tenant_id not in tenants_in(runtime.config, sender.workspace):
        return None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    if not fresh and (actor := _actor(runtime, tenant_id, sender.user, TRUSTED_FOR_MS, deadline)):
        return actor
    return _actor(runtime, tenant_id, sender.user, _FRESH_MS, deadline)


def slack_actors(runtime: Runtime, sender: Sender) -> list[Actor]:
    """Return the sender in each of the workspace's tenants that has them. Raises as `slack_actor`."""
    tenants = [] if sender.is_outsider else tenants_in(runtime.config, sender.workspace)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for max_age_ms in (TRUSTED_FOR_MS, _FRESH_MS):
        found = (_actor(runtime, tenant_id, sender.user, max_age_ms, deadline) for tenant_id in tenants)
        if actors := [actor for actor in found if actor]:
            return actors
    return []


def _actor(runtime: Runtime, tenant_id: str, user: str, max_age_ms: int, deadline: float) -> Actor | None:
    if (tenant := runtime.config.tenants.get(tenant_id)) is None:
        return None
    person = person_for_slack_user(tenant, user)
    try:
        if tenant.user_groups:
            ensure_read(runtime, tenant_id, max_age_ms, deadline)
    except GroupsUnavailable:
        actor = runtime.actor(tenant_id, person)
        # An outage does not lock out someone whose roles need no list that is too old for this purpose.
        if actor and (max_age_ms == TRUSTED_FOR_MS or actor == listed_actor(tenant_id, tenant, person)):
            return actor
        raise
    return runtime.actor(tenant_id, person)


_SUBJECT = "all"
_REFRESH_EVERY_MS = 15 * 60_000
_TURN_MS = 15_000
_BACKGROUND_SECONDS = 10
_POLL_SECONDS = 0.05
# Slack has answered, and asking again will not help: the group grants nothing.
_NO_MEMBERS = frozenset(["no_such_subteam", "missing_scope", "plan_upgrade_required"])


class GroupsUnavailable(PeopleUnavailable):
    """Slack could not be asked who is in a group, so nobody should be refused for not being in it."""


def ensure_read(runtime: Runtime, tenant_id: str, max_age_ms: int, deadline: float) -> None:
    """Read again each list that is older or has changed, by a `time.monotonic` deadline.

    The caller holds no transaction. Raises `GroupsUnavailable`.
    """
    while True:
        groups, now = _states(runtime, tenant_id)
        if not (due := [group for group in groups if group.due_at(max_age_ms) <= now]):
            return
        free = [group for group in due if group.ask_after <= now]
        seconds_left = deadline - time.monotonic()
        if seconds_left <= 0 or (not free and all(group.problem for group in due)):
            raise GroupsUnavailable(f"Slack did not say who is in {due[0].id}: {due[0].problem or 'no time'}")
        if free:
            _read(runtime, tenant_id, free[0], seconds_left)
        else:
            time.sleep(_POLL_SECONDS)


def refresh_groups(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    """Background job that reads the groups which are due. It ends once the tenant has no groups."""
    groups, now = _states(runtime, lease.tenant_id)
    for group in groups:
        if _next_reading(group) <= now:
            _read(runtime, lease.tenant_id, group, _BACKGROUND_SECONDS)
    if groups := memberships.states(tx, [group.id for group in groups]):
        return WaitFor(max(min(map(_next_reading, groups)) - tx.now(), 0) / 1000)
    return Done()


def start_timers(runtime: Runtime, started: dict[str, set[str]]) -> None:
    """Schedule a refresh for each tenant whose groups differ from those that this process saw last."""
    for tenant_id, tenant in runtime.config.tenants.items():
        if started.get(tenant_id, set()) != tenant.user_groups.keys():
            with runtime.ledger.write(tenant_id) as tx:
                jobs.schedule(tx, Task.REFRESH_GROUPS, _SUBJECT)
            started[tenant_id] = set(tenant.user_groups)


def note_listed_users(runtime: Runtime, noted: dict[str, dict[str, str]]) -> None:
    """Store the configured Slack ids, so that a person who is removed cannot return under a new name."""
    for tenant_id, tenant in runtime.config.tenants.items():
        users = {person: entry.slack for person, entry in tenant.people.items() if entry.slack}
        if noted.get(tenant_id, {}) != users:
            with runtime.ledger.write(tenant_id) as tx:
                memberships.note_listed(tx, users)
            noted[tenant_id] = users


def note_change(runtime: Runtime, tenant_id: str, group_id: str, removed: Collection[str]) -> None:
    with runtime.ledger.write(tenant_id) as tx:
        memberships.note_change(tx, group_id, removed)
        jobs.schedule(tx, Task.REFRESH_GROUPS, _SUBJECT)


def _states(runtime: Runtime, tenant_id: str) -> tuple[list[Group], int]:
    tenant = runtime.config.tenants.get(tenant_id)
    with runtime.ledger.read(tenant_id) as tx:
        return memberships.states(tx, tenant.user_groups if tenant else ()), tx.now()


def _next_reading(group: Group) -> int:
    return max(group.due_at(_REFRESH_EVERY_MS), group.ask_after)


def _read(runtime: Runtime, tenant_id: str, group: Group, seconds: float) -> None:
    with runtime.ledger.write(tenant_id) as tx:
        if (began_at := memberships.claim(tx, group, _TURN_MS)) is None:
            return
    try:
        client = copy.copy(web_client(runtime.config.slack))
        client.timeout = seconds  # type: ignore[assignment]  # the socket takes a fraction
        members = list(client.usergroups_users_list(usergroup=group.id).get("users") or ())
    except CALL_ERRORS as error:
        failure = Failure.of(error)
        log.warning("Slack did not list a user group", tenant=tenant_id, group=group.id, cause=failure.cause)
        if failure.cause not in _NO_MEMBERS:
            wait_ms = max((failure.retry_after or 0) * 1000, _TURN_MS)
            with runtime.ledger.write(tenant_id) as tx:
                memberships.note_failure(tx, group.id, failure.cause, wait_ms)
                # The timer is more patient, and so may have the list by the time that Slack delivers again.
                jobs.schedule(tx, Task.REFRESH_GROUPS, _SUBJECT)
            return
        members = []
    with runtime.ledger.write(tenant_id) as tx:
        memberships.store(tx, group.id, members, began_at)
