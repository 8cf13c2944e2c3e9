"""Accepts a question: chooses its planner, and stores the run together with its first step."""

from dataclasses import asdict, dataclass

from sayso.config.model import Config
from sayso.db import agent_switches, runs
from sayso.db.outbox import Address
from sayso.db.scope import Transaction
from sayso.errors import BacklogFull, BadInput, Conflict, LimitExceeded
from sayso.jsondata import byte_size, clean_text
from sayso.messages import translator_for
from sayso.models.actor import Actor
from sayso.models.event import EventType
from sayso.models.run import Run
from sayso.models.states import Link
from sayso.redaction import scrub
from sayso.runtime import Runtime
from sayso_orchestrator.runs import backlog, replies
from sayso_orchestrator.runs.opening import link_to, new_run, opening
from sayso_orchestrator.runs.routing import no_route, route_for, to_agent, to_fallback


@dataclass(frozen=True)
class Question:
    text: str
    agent: str | None = None
    workflow: str | None = None
    thread: str | None = None
    """From `private_thread` or a Slack thread's address, so that no caller can name another's."""
    reply_to: Address | None = None
    slack_user: str | None = None
    private: bool = False
    request_key: str | None = None
    """Asking again with the same key gives the first run."""


def private_thread(asker: Actor, name: str | None) -> str | None:
    return None if name is None else f"person/{asker.person}/{clean_text(name)}"


def checked_text(config: Config, tenant_id: str, text: str) -> str:
    text, say = scrub(clean_text(text)), translator_for(config, tenant_id)
    if byte_size(text) > (most := config.limits.question_bytes):
        raise LimitExceeded(say("long_question", most=most))
    if not text.strip():
        raise BadInput(say("empty_question"))
    return text


def start_run(runtime: Runtime, asker: Actor, question: Question) -> tuple[Run, bool]:
    """Return the run, and whether it is new. Once this returns, the question cannot be lost."""
    config, tenant = runtime.config, runtime.config.tenants[asker.tenant_id]
    text = checked_text(config, asker.tenant_id, question.text)
    route = route_for(config, asker.tenant_id, text, agent=question.agent, workflow=question.workflow)
    key = question.request_key and runtime.keys.digest("request key", asker.person, question.request_key)
    digest = runtime.keys.digest("request", text, question.agent, question.workflow, question.thread)
    with runtime.ledger.write(asker.tenant_id) as tx:
        if key and (first := _asked_before(tx, key, digest)):
            return first, False
        if not backlog.take_room(runtime.ledger, tx, tenant.quotas.backlog):
            raise BacklogFull(translator_for(config, asker.tenant_id)("backlog_full"))
        waiting = replies.awaiting(tx, tenant, question.thread, asker) if route.is_agent else None
        if waiting and question.agent is None:
            route = to_agent(tenant, waiting.run.planner)
        switched = route.name if route.is_agent and route.name in agent_switches.switched(tx) else None
        if switched:
            if (fallback := to_fallback(tenant, switched, text)) is None:
                raise no_route(config, asker.tenant_id, "agent_switched_off")
            route = fallback
        run = new_run(
            config,
            route,
            tenant=asker.tenant_id,
            person=asker.person,
            thread=question.thread,
            reply_to=asdict(question.reply_to) if question.reply_to else None,
            slack_user=question.slack_user,
            private=question.private,
            request_key=key or None,
            request_digest=digest,
            created_at=tx.now(),
            storage=tx.storage(),
        )
        if waiting:
            link_to(waiting.run, run, Link.REPLY)
        with opening(tx, config, run, text, route.arguments) as change:
            if switched:
                change.record(EventType.ROLLBACK, agent=switched, workflow=route.name, cause="switched")
            if waiting:
                replies.take_up(change, waiting)
    return run, True


def _asked_before(tx: Transaction, key: str, digest: str) -> Run | None:
    tx.lock(key)
    first = runs.by_request_key(tx, key)
    if first and first.request_digest != digest:
        raise Conflict("This idempotency key was already used for a different request.")
    return first
