"""The app's Home tab: what waits for a person's decision, their open questions, and their recent ones."""

import structlog

from sayso.config.model import Config
from sayso.db import Transaction, jobs, runs
from sayso.db.paging import Window
from sayso.jsondata import JsonObject, shorten
from sayso.messages import Translator, translator_for
from sayso.models import Actor, Done, JobResult, Lease, RetryIn, Run, RunStatus, StopReason, Task
from sayso.people import unlisted_user
from sayso.policy.grants import gives_grants
from sayso.runtime import Runtime
from sayso.slack import blocks
from sayso.slack.client import CALL_ERRORS, Failure, web_client
from sayso.slack.identity import GroupsUnavailable, Sender, slack_actors, tenants_in
from sayso.slack.notices import is_direct
from sayso.times import backoff
from sayso_approvals import grants, store, wording
from sayso_approvals.models import GroupRequest
from sayso_approvals.slack.grants import revoke_button
from sayso_approvals.views import ApprovalView, read_decidable
from sayso_orchestrator.runs.progress import cancel_button
from sayso_orchestrator.runs.summary import in_brief
from sayso_orchestrator.runs.views import RunView, views_of

log = structlog.get_logger()

_MOST_APPROVALS = 10
_MOST_QUESTIONS = 5
_MOST_GRANTS = 10
_GRANT_LENGTH = 600
_BLOCKS_BESIDE_APPROVALS = 4
_QUOTED_LENGTH = 100
_MOST_SIZE = 200_000  # Slack takes 250 kB
# The person has left by then, and opening the tab asks again.
_MOST_TRIES = 4


def request(runtime: Runtime, sender: Sender) -> None:
    """Schedule a person's Home tab. It shows all their tenants, so the workspace's first has the job."""
    if not sender.is_outsider and (tenants := tenants_in(runtime.config, sender.workspace)):
        with runtime.ledger.write(tenants[0]) as tx:
            jobs.schedule(tx, Task.PUBLISH_HOME, sender.user)


def publish_home(runtime: Runtime, lease: Lease, _tx: Transaction) -> JobResult:
    config, wait = runtime.config, None
    tenant = config.tenants.get(lease.tenant_id)
    try:
        if config.slack and tenant and tenant.slack:
            actors = slack_actors(runtime, Sender(lease.subject, tenant.slack.team_id))
            content = _content(runtime, translator_for(config, lease.tenant_id), actors)
            view = {"type": "home", "blocks": content}
            web_client(config.slack).views_publish(user_id=lease.subject, view=view)
    except (*CALL_ERRORS, GroupsUnavailable) as error:
        failure = Failure.of(error)
        log.warning("a Home tab was not published", cause=failure.cause)
        if lease.retries + 1 < _MOST_TRIES:
            wait = failure.retry_after or backoff(lease.retries + 1, first=1, longest=30)
    return Done() if wait is None else RetryIn(wait)


def _content(runtime: Runtime, say: Translator, actors: list[Actor]) -> list[JsonObject]:
    if not actors:
        return [blocks.plain_section(say("not_listed"))]
    room = blocks.MAX_VIEW_BLOCKS - 1
    most = max(1, min(_MOST_APPROVALS, room // len(actors) - _BLOCKS_BESIDE_APPROVALS))
    parts = [_of_tenant(runtime, actor, most) for actor in actors]
    # If not all fit, those that need the person come first.
    parts.sort(key=lambda part: not part[0])
    content: list[JsonObject] = []
    for shown, (_, part) in enumerate(parts):
        if len(content + part) > room or blocks.serialised_size(content + part) > _MOST_SIZE:
            return [*content, blocks.plain_context(say("home_more_tenants", count=len(parts) - shown))]
        content += part
    return content


def _of_tenant(runtime: Runtime, actor: Actor, most: int) -> tuple[bool, list[JsonObject]]:
    """Return whether anything waits for the person in this tenant, and the tenant's blocks."""
    config = runtime.config
    say, waiting = translator_for(config, actor.tenant_id), read_decidable(runtime, actor, Window(most))
    with runtime.ledger.read(actor.tenant_id) as tx:
        unfinished = runs.open_questions(tx, Window(min(most, _MOST_QUESTIONS)), actor.person)
        at_work = zip(unfinished.items, views_of(tx, actor, unfinished.items), strict=True)
        mine = runs.page(tx, Window(_MOST_QUESTIONS), person=actor.person, status=RunStatus.FINISHED)
        recent = views_of(tx, actor, [run for run in mine.items if not run.mandate])
        asked = store.requests_of(tx, [view.id for view in waiting.items])
    questions = [_question(say, run) for run in recent] or [say("home_no_questions")]
    return bool(waiting.items), [
        blocks.header(actor.tenant_id),
        blocks.mrkdwn_section(f"*{say('home_decisions')}*" if waiting.items else say("home_nothing_waits")),
        *(blocks.mrkdwn_section(_approval(config, actor, view, asked[view.id])) for view in waiting.items),
        *([blocks.plain_context(say("home_more_approvals"))] if waiting.next else []),
        *_grants(runtime, actor, min(most, _MOST_GRANTS)),
        *([blocks.mrkdwn_section(f"*{say('home_open')}*")] if unfinished.items else []),
        *(_open_question(say, run, view) for run, view in at_work),
        *([blocks.plain_context(say("home_more_open"))] if unfinished.next else []),
        blocks.mrkdwn_section("\n".join([f"*{say('home_questions')}*", *questions])),
    ]


def _open_question(say: Translator, run: Run, view: RunView) -> JsonObject:
    channel = run.reply_to["channel"] if run.reply_to else None
    where = f" · <#{blocks.escape(channel)}>" if channel and not is_direct(channel) else ""
    return blocks.mrkdwn_section(_question(say, view) + where) | {"accessory": cancel_button(say, run)}


def _grants(runtime: Runtime, actor: Actor, most: int) -> list[JsonObject]:
    config, tenant_id = runtime.config, actor.tenant_id
    if not gives_grants(config.tenants[tenant_id]):
        return []
    say, found = translator_for(config, tenant_id), grants.read_in_force(runtime, actor, Window(most))
    content = [blocks.mrkdwn_section(f"*{say('grants_title')}*")] if found.items else []
    for grant in found.items:
        text = shorten("\n".join(wording.grant_in_force(say, grant)), _GRANT_LENGTH)
        content.append(blocks.plain_section(text) | {"accessory": revoke_button(say, tenant_id, grant.id)})
    return [*content, blocks.plain_context(say("grants_more"))] if found.next else content


def _approval(config: Config, reader: Actor, approval: ApprovalView, put_to: list[GroupRequest]) -> str:
    """Describe an approval. It has no button, as only the card shows the arguments."""
    say, groups = translator_for(config, reader.tenant_id), config.tenants[reader.tenant_id].approvers
    theirs = [ask for ask in put_to if ask.approvers in groups and groups[ask.approvers].role in reader.roles]
    channel = next((ask.channel for ask in theirs if ask.channel), None)
    where = say("home_card_in", channel=f"<#{blocks.escape(channel)}>") if channel else say("home_no_channel")
    user = unlisted_user(approval.requester)
    asker = blocks.user_mention(user) if user else blocks.escape(approval.requester)
    asked = say("card_asked_by", person=asker)
    expires = say("card_expires", when=blocks.date(approval.expires_at.timestamp()))
    what = " · ".join(map(blocks.escape, wording.headline(say, approval))) or f"`{approval.tool}`"
    return f"{what} · {asked}: {_quoted(approval.question)}\n{expires} · {where}"


def _question(say: Translator, run: RunView) -> str:
    state = "answered" if run.stop_reason is StopReason.ACCEPTED else run.status
    return f"{blocks.date(run.created_at.timestamp())} · {say(f'home_{state}')} · {_quoted(run.input)}"


def _quoted(text: str | None) -> str:
    shown = blocks.defang(blocks.visible(in_brief(text or "", _QUOTED_LENGTH)), bare_domains=False)
    return blocks.escape(in_brief(shown, _QUOTED_LENGTH)) or blocks.EMPTY_MARK
