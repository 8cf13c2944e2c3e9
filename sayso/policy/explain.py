"""Takes one imagined call through the real gate, and keeps the reasons. Nothing is stored or sent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sayso import hooks
from sayso.config.model import Config
from sayso.config.rules import Rule
from sayso.jsondata import JsonObject
from sayso.keys import Keyring
from sayso.models.contract import ANY_ARGUMENTS, Contract
from sayso.models.event import HookResult
from sayso.models.run import Actor, Run
from sayso.policy import gate
from sayso.policy.gate import Candidate, PolicyContext, Precedents, Verdict
from sayso.policy.operators import Truth
from sayso.policy.rules import Ruling, each_rule
from sayso.policy.screening import screen_calls
from sayso.policy.totals import Totals

Outcome = Literal[
    "allow", "ask", "deny", "invalid", "unknown_tool", "tool_not_allowlisted", "cross_tenant_denied"
]


@dataclass(frozen=True, kw_only=True)
class Trial:
    asker: Actor
    planner: str
    tool: str
    arguments: JsonObject | str
    contract: Contract | None
    """Without one, any arguments fit."""
    totals: Totals
    question: str = ""


@dataclass(frozen=True)
class Result:
    outcome: str
    """One of `Outcome`."""
    reason: str
    ruling: Ruling | None = None
    """None when the call did not get as far as the rules."""
    arguments: JsonObject | None = None
    rules: Sequence[tuple[Rule, Truth]] = ()
    hooks: Sequence[str] = ()
    """Those that cover the call."""
    remarks: Sequence[HookResult] | None = None
    """None when the hooks had no say, because an earlier check refused the call."""


def usual_planner(config: Config, tenant_id: str, tool: str) -> str:
    """The first agent, or else workflow, that lists the tool. Failing that, just the first."""
    tenant = config.tenants[tenant_id]
    listed = [(name, each.tools) for kind in (tenant.agents, tenant.workflows) for name, each in kind.items()]
    return next((name for name, tools in listed if tool in tools), listed[0][0] if listed else "")


def try_call(config: Config, trial: Trial) -> Result:
    context = imagined_context(config, trial)
    admitted = gate.admit(context, trial.tool, trial.arguments)
    (candidate,) = screen_calls(context, trial.question, [admitted])
    if not isinstance(candidate, Candidate):
        return _refused(candidate)
    verdict = gate.judge(context, candidate, Precedents(totals=trial.totals))
    if (ruling := verdict.ruling) is None:
        return _refused(verdict)
    tenant_id = trial.asker.tenant_id
    return Result(
        ruling.decision,
        ruling.reason,
        ruling,
        candidate.arguments,
        each_rule(
            config, tenant_id, gate.request_for(context, trial.tool, candidate.arguments, trial.totals)
        ),
        [hook.name for hook in hooks.configured(config, tenant_id, "call", trial.tool)],
        None if ruling.decision == "deny" and not ruling.hook else candidate.remarks,
    )


def imagined_context(config: Config, trial: Trial) -> PolicyContext:
    """That of a new run. Its keys are never stored, so they need no secret."""
    tenant_id = trial.asker.tenant_id
    run = Run(
        tenant=tenant_id,
        id="run_trial",
        person=trial.asker.person,
        thread=None,
        reply_to=None,
        request_key=None,
        request_digest="",
        planner_kind="agent" if trial.planner in config.tenants[tenant_id].agents else "workflow",
        planner=trial.planner,
        max_steps=1,
        max_repeats=1,
        max_cost=0,
        time_left=0,
        created_at=0,
        config_version=config.fingerprint,
    )
    contracts = {trial.tool: trial.contract or ANY_ARGUMENTS}
    return PolicyContext(config, Keyring(b""), run, trial.asker, contracts)


def _refused(verdict: Verdict) -> Result:
    return Result(str(verdict.stop or verdict.status), verdict.message)
