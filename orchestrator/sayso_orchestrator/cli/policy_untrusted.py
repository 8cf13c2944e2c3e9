"""Judges an allowed write as a run would once it has read untrusted text, for `policy explain` and `test`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sayso.config.model import Config
from sayso.hooks import screen_calls
from sayso.jsondata import Json
from sayso.messages import translator_in
from sayso.models import ANY_ARGUMENTS
from sayso.policy.explain import CallExplanation, HypotheticalCall, try_call
from sayso.policy.rules import Ruling, addressed, tallies_for
from sayso.policy.totals import ZERO
from sayso.provenance.intent import From, Intent
from sayso.provenance.intent_check import IntentCheck, Observed, Write
from sayso.provenance.links import spelling
from sayso.provenance.taint import Evidence, Exposure
from sayso.provenance.tracing import Trace, trace
from sayso_orchestrator.runs.creation import captured

DEPENDS = "depends"


@dataclass(frozen=True)
class UntrustedVerdict:
    outcome: str
    """A decision, or `DEPENDS` if only an intent that was not given could settle it."""
    reason: str
    ruling: Ruling
    trace: Trace
    mismatch: str | None
    """The card's sentence on what differs from the intent."""
    notes: Sequence[str]


def after_untrusted_text(
    config: Config,
    trial: HypotheticalCall,
    result: CallExplanation,
    intent: Intent | None,
    results: Mapping[str, Json],
) -> UntrustedVerdict | None:
    """Return None unless the rules allow a write. `results` stands in for the intent's reads, by tool."""
    tenant, ruling = config.tenants[trial.asker.tenant_id], result.ruling
    if ruling is None or ruling.decision != "allow":
        return None
    settings = tenant.tools[trial.tool]
    if settings.effect == "read" or settings.is_built_in:
        return None
    workflow, agent = tenant.workflows.get(trial.planner), tenant.agents.get(trial.planner)
    groups = (captured(workflow.match, trial.question) if workflow else None) or {}
    level = tenant.provenance_of(trial.planner)
    is_outside = tenant.outside_agent(trial.planner) is not None
    intent = None if is_outside else intent
    evidence = Evidence(
        tenant,
        Exposure(untrusted=True),
        [] if is_outside else [trial.question],
        set(map(spelling, groups.values())),
        is_strict=level == "strict",
    )
    write = Write(trial.tool, result.arguments or {}, result.chosen or {}, trial.contract or ANY_ARGUMENTS)
    traced = trace(evidence, write.tool, write.contract, write.arguments)
    notes = ["An outside agent has no question, so nothing counts as typed."] if is_outside else []
    if intent and agent and level != "targets":
        observed = {
            read.key: [Observed(read.arguments, results[read.tool])]
            for read in intent.reads
            if read.tool in results and _may_read(config, trial, read)
        }
        check = IntentCheck(evidence, intent, observed)
        if (traced := check.hold(write, traced)).mismatch:
            unread = [read for read in check.reads_needed(write) if read.key not in observed]
            notes += dict.fromkeys(_on_unread(config, trial, unread))
    elif intent:
        notes.append(
            f"The intent was not used: {'`provenance` is `targets`' if agent else 'a workflow needs none'}."
        )
    if traced.doubt:
        ruling = addressed(Ruling("ask", None, None, traced.doubt.reason), None, tenant, trial.tool)
    say = translator_in(tenant.language)
    mismatch = traced.mismatch.in_words(say, settings.effect) if traced.mismatch else None
    outcome: str = ruling.decision
    reason = ruling.reason
    if intent is None and agent and agent.model and level != "targets":
        if not traced.doubt:
            outcome, reason = DEPENDS, "it runs unasked only if it fits the intent of the question"
        elif level == "intent":
            notes.append("An intent that names its targets may lift this.")
    return UntrustedVerdict(outcome, reason, ruling, traced, mismatch, notes)


def _may_read(config: Config, trial: HypotheticalCall, read: From) -> bool:
    """Whether a run could come by this result. The host reads only what the gate simply allows."""
    tenant_id = trial.asker.tenant_id
    settings = config.tenants[tenant_id].tools.get(read.tool)
    if settings is None or settings.secret or settings.is_built_in:
        return False
    totals = dict.fromkeys(tallies_for(config, tenant_id, read.tool), ZERO)
    call = replace(trial, tool=read.tool, arguments=read.arguments, contract=None, totals=totals)
    return settings.effect != "read" or try_call(config, call, screen_calls).outcome == "allow"


def _on_unread(config: Config, trial: HypotheticalCall, reads: Sequence[From]) -> Iterator[str]:
    for read in reads:
        if _may_read(config, trial, read):
            yield f"The intent needs a result of {read.tool}, which this command does not call."
        else:
            yield f"The intent names {read.tool}, which the host would not read for this asker."
