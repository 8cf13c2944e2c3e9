"""Accepts a question: chooses its planner, and stores the run together with its first step."""

from dataclasses import asdict, dataclass
from decimal import Decimal

import regex

from orchestrator.slack.progress import put_progress
from sayso.config.model import Config, Tenant
from sayso.config.planners import Workflow, WorkflowBudget
from sayso.config.values import milliseconds
from sayso.errors import BadInput, Conflict, LimitExceeded
from sayso.jsondata import JsonObject, byte_size, clean_text
from sayso.keys import new_id
from sayso.ledger import contents, runs, work
from sayso.ledger.change import RunChange
from sayso.ledger.events import EventType
from sayso.ledger.outbox import Address
from sayso.ledger.runs import MICROS_PER_USD, Run
from sayso.ledger.work import Task
from sayso.messages import voice_of
from sayso.people import Actor
from sayso.redaction import scrub
from sayso.runtime import Runtime

# An innocent pattern can take minutes on a long question that somebody shaped for it.
_MATCH_SECONDS = 0.25


class NoRoute(BadInput):
    """No workflow matches the question, and the tenant has no agent."""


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


@dataclass(frozen=True)
class _Route:
    kind: str
    name: str
    budget: WorkflowBudget
    arguments: JsonObject


def private_thread(asker: Actor, name: str | None) -> str | None:
    return None if name is None else f"person/{asker.person}/{clean_text(name)}"


def checked_text(config: Config, tenant: str, text: str) -> str:
    text, say = scrub(clean_text(text)), voice_of(config, tenant)
    if byte_size(text) > (most := config.limits.question_bytes):
        raise LimitExceeded(say("long_question", most=most))
    if not text.strip():
        raise BadInput(say("empty_question"))
    return text


def examples_of(site: Tenant) -> list[str]:
    return [f"- {example}" for workflow in site.workflows.values() for example in workflow.examples]


def start_run(runtime: Runtime, asker: Actor, question: Question) -> tuple[Run, bool]:
    """Return the run, and whether it is new. Once this returns, the question cannot be lost."""
    config = runtime.config
    text = checked_text(config, asker.tenant, question.text)
    route = _route(config, asker.tenant, question, text)
    key = question.request_key and runtime.keys.digest("request key", asker.person, question.request_key)
    digest = runtime.keys.digest("request", text, question.agent, question.workflow, question.thread)
    with runtime.ledger.write(asker.tenant) as tx:
        if key:
            tx.lock(key)
            if first := runs.by_request_key(tx, key):
                if first.request_digest != digest:
                    raise Conflict("This idempotency key was already used for a different request.")
                return first, False
        run = Run(
            tenant=asker.tenant,
            id=new_id("run"),
            person=asker.person,
            thread=question.thread,
            reply_to=asdict(question.reply_to) if question.reply_to else None,
            slack_user=question.slack_user,
            private=question.private,
            request_key=key or None,
            request_digest=digest,
            planner_kind=route.kind,
            planner=route.name,
            config_version=config.fingerprint,
            max_steps=route.budget.max_steps,
            max_repeats=route.budget.max_repeats,
            max_cost=int((route.budget.max_cost or Decimal(0)) * MICROS_PER_USD),
            time_left=milliseconds(route.budget.deadline),
            created_at=tx.now(),
        )
        runs.insert(tx, run)
        change = RunChange(tx, run, run.created_at)
        change.record(
            EventType.RUN_STARTED,
            person=run.person,
            planner=run.planner,
            planner_kind=run.planner_kind,
            config=config.fingerprint,
            question_digest=change.keep(contents.QUESTION, {"text": text, "arguments": route.arguments}),
        )
        change.store()
        put_progress(tx, config, run)
        work.schedule(tx, Task.STEP, run.id, new_run=True)
    return run, True


def _route(config: Config, tenant: str, question: Question, text: str) -> _Route:
    site = config.tenants[tenant]
    if question.agent is not None and question.workflow is not None:
        raise BadInput("Name an agent or a workflow, not both.")
    if question.agent is not None:
        return _to_agent(site, question.agent)
    if (name := question.workflow) is not None:
        if (workflow := site.workflows.get(name)) is None:
            raise BadInput(f"There is no such workflow. There are: {', '.join(site.workflows) or 'none'}.")
        return _Route("workflow", name, workflow.budget, _captured(workflow, text) or {})
    for name, workflow in site.workflows.items():
        if (arguments := _captured(workflow, text)) is not None:
            return _Route("workflow", name, workflow.budget, arguments)
    if site.agents:
        return _to_agent(site, next(iter(site.agents)))
    say, examples = voice_of(config, tenant), examples_of(site)
    raise NoRoute(
        "\n".join([f"{say('no_route')} {say('try_asking')}", *examples]) if examples else say("no_route")
    )


def _to_agent(site: Tenant, name: str) -> _Route:
    if (agent := site.agents.get(name)) is None:
        raise BadInput(f"There is no such agent. There are: {', '.join(site.agents) or 'none'}.")
    return _Route("scripted" if agent.script else "agent", name, agent.budget, {})


def _captured(workflow: Workflow, text: str) -> JsonObject | None:
    for pattern in workflow.match:
        try:
            match = regex.search(pattern, text, regex.IGNORECASE, timeout=_MATCH_SECONDS, concurrent=True)
        except TimeoutError:
            continue
        if match:
            return {name: value for name, value in match.groupdict().items() if value is not None}
    return None
