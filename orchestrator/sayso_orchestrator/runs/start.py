"""Accepts a question: chooses its planner, and stores the run together with its first step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from sayso.config.model import Config, Tenant
from sayso.db import Transaction, agent_switches, files, runs
from sayso.db.outbox import Address
from sayso.errors import BacklogFull, BadInput, Conflict, LimitExceeded
from sayso.jsondata import JsonObject, byte_size, clean_text
from sayso.keys import new_id
from sayso.messages import translator_for
from sayso.models import Actor, Attachment, EventType, Link, Run, RunState, content_keys
from sayso.provenance.intent import Intent
from sayso.redaction import scrub, scrub_json
from sayso.runtime import Runtime
from sayso.slack.material import Material
from sayso_orchestrator.runs import briefs, clarifying, creation, mentions
from sayso_orchestrator.runs.attachments import attach
from sayso_orchestrator.runs.backlog import take_room
from sayso_orchestrator.runs.intent import give_intent
from sayso_orchestrator.runs.readers import restrict
from sayso_orchestrator.runs.slack_material import expect_material
from sayso_orchestrator.runs.uploads import file_ids_of, give_files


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
    intent: Intent | None = None
    """Given in place of a model's, by evaluations and benchmarks. It binds a script or a workflow too."""
    attachments: Sequence[Attachment] = ()
    """What came with it that the asker did not type. With any, `text` may be empty."""
    material: Material | None = None
    """In Slack, what becomes its attachments once a worker has fetched it."""
    untyped_arguments: JsonObject | None = None
    """A workflow's arguments that came from an attachment. Unlike captured ones, they vouch for nothing."""
    repeat_may_differ: bool = False
    """Whether `request_key` gives the first run even for another request, in place of a conflict."""
    before_storing: Callable[[Transaction, Run], None] = lambda _tx, _run: None
    """Called for a new run, in the transaction that stores it. If it raises, there is no run."""
    mention_labels: Mapping[str, str] = field(default_factory=dict)
    """The names that Slack sent with the ids in `text`."""
    opens_thread: bool = False
    """The thread is known to be new, which saves a look for something that this replies to."""


def private_thread(asker: Actor, name: str | None) -> str | None:
    return None if name is None else creation.own_thread(asker.person, clean_text(name))


def checked_text(config: Config, tenant_id: str, text: str, *, may_be_empty: bool = False) -> str:
    text, say = scrub(clean_text(text)), translator_for(config, tenant_id)
    if byte_size(text) > (most := config.limits.question_bytes):
        raise LimitExceeded(say("long_question", most=most))
    if not (text.strip() or may_be_empty):
        raise BadInput(say("empty_question"))
    return text


def start_run(runtime: Runtime, asker: Actor, question: Question) -> tuple[Run, bool]:
    """Return the run, and whether it is new. Once this returns, the question cannot be lost."""
    config, tenant = runtime.config, runtime.config.tenants[asker.tenant_id]
    text = checked_text(
        config, asker.tenant_id, question.text, may_be_empty=bool(question.attachments or question.material)
    )
    asked_for = creation.route_for(
        config, asker.tenant_id, text, agent=question.agent, workflow=question.workflow
    )
    key = question.request_key and runtime.keys.request_key(asker.person, question.request_key)
    # A file that is sent again, as by a double click, has another id.
    attached = [vars(item) | {"file": None} for item in question.attachments]
    file_ids = file_ids_of(question.attachments)
    digest = runtime.keys.digest(
        "request", text, question.agent, question.workflow, question.thread, *attached
    )
    with runtime.ledger.read(asker.tenant_id) as tx:
        has_room = take_room(runtime.ledger, tx, tenant.quotas.backlog)
        replied_to = _replied_to(tx, tenant, asker, question, asked_for)
    run_id = new_id("run")

    def start(tx: Transaction, now: int) -> RunState:
        if key and (first := _asked_before(tx, key, None if question.repeat_may_differ else digest)):
            files.discard_uploads(tx, file_ids)
            return RunState(first, now)
        if not has_room:
            raise BacklogFull(translator_for(config, asker.tenant_id)("backlog_full"))
        waiting = briefs.lock_open_handoff(tx, tenant, question.thread, asker) if asked_for.is_agent else None
        waiting = waiting or clarifying.findings_for(tx, config, runtime.keys, asker, replied_to)
        route = (
            creation.to_agent(tenant, waiting.run.planner)
            if waiting and question.agent is None
            else asked_for
        )
        # Without a transaction, the store refuses a run whose agent is switched off, and comes here again.
        switched_off = agent_switches.switched(tx) if route.is_agent and tx.connection else ()
        if switched := route.name if route.name in switched_off else None:
            if (fallback := creation.to_fallback(tenant, switched, text)) is None:
                raise creation.no_route(config, asker.tenant_id, "agent_switched_off")
            route = fallback
        run = creation.new_run(
            config,
            route,
            id=run_id,
            tenant=asker.tenant_id,
            person=asker.person,
            thread=question.thread,
            reply_to=asdict(question.reply_to) if question.reply_to else None,
            slack_user=question.slack_user,
            request_key=key or None,
            request_digest=digest,
            created_at=now,
        )
        question.before_storing(tx, run)
        if waiting:
            creation.link_to(waiting.run, run, Link.REPLY)
        state = creation.new_state(config, run, text, route.arguments)
        _keep_context(state, config, question)
        give_files(tx, run, file_ids)
        mentions.keep_labels(state, question.mention_labels)
        expect_material(state, config, question.material)
        give_intent(state, tenant, question.intent)
        if switched:
            state.record(EventType.ROLLBACK, agent=switched, workflow=route.name, cause="switched")
        if waiting:
            briefs.take_up(tx, state, waiting)
        if run.reply_to:
            creation.store_run(tx, config, state)
        return state

    run = runtime.runs.create(asker.tenant_id, start).run
    return run, run.id == run_id


def _keep_context(state: RunState, config: Config, question: Question) -> None:
    if question.private:
        restrict(state, ())
    attach(state, config, question.attachments)
    if question.untyped_arguments:
        state.keep(content_keys.UNTYPED_ARGUMENTS, scrub_json(question.untyped_arguments))


def _replied_to(
    tx: Transaction, tenant: Tenant, asker: Actor, question: Question, route: creation.Route
) -> clarifying.OpenQuestion | None:
    """Return the agent's question that this answers. A workflow yields only to a choice that was offered."""
    if not (tenant.agents and question.thread) or question.opens_thread or question.workflow:
        return None
    asked = clarifying.open_question(tx, tenant, asker.person, question.thread)
    return asked if asked and (route.is_agent or asked.has_words_of(question.text)) else None


def _asked_before(tx: Transaction, key: str, digest: str | None) -> Run | None:
    tx.lock(key)
    first = runs.by_request_key(tx, key)
    if first and digest and first.request_digest != digest:
        raise Conflict("This idempotency key was already used for a different request.")
    return first
