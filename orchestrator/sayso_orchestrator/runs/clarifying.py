"""Lets the asker's reply carry on from an agent's answer that asked them something.

The reply is a new run, linked to the first. It takes up a brief, as the reply to a handoff does, but the host
writes this one from the ledger: the results that were found, and the writes that were tried.
"""

from dataclasses import dataclass

from sayso.config.model import Config, Tenant
from sayso.db import Transaction, contents, run_store, runs
from sayso.db.tables import DAY_MS
from sayso.jsondata import byte_size, readable
from sayso.keys import Keyring
from sayso.models import Actor, Run, content_keys
from sayso.policy.gate import permitted_tools
from sayso.times import moment
from sayso_memory.words import indexed_words
from sayso_orchestrator.runs import briefs
from sayso_orchestrator.runs.answers import is_evidence
from sayso_orchestrator.runs.handoffs import evidence_of, ledger_of
from sayso_orchestrator.runs.history import with_linked_runs

_OPEN_FOR_MS = DAY_MS
_MOST_RESULTS = 50


@dataclass(frozen=True)
class OpenQuestion:
    run: Run
    answer: str

    def has_words_of(self, reply: str) -> bool:
        """Whether the reply only repeats its words, as "order 743" does those of "Order 742 or 743?"."""
        offered = indexed_words(self.answer)
        return all(indexed_words(word) <= offered for word in reply.split())


def open_question(tx: Transaction, tenant: Tenant, person: str, thread: str) -> OpenQuestion | None:
    """Return the answer to the person's latest run in the thread, if it asked them something."""
    # A private run's answer went to Slack's direct messages, wherever it was asked.
    run = runs.last_asked(tx, person, thread, or_private=thread.startswith("slack/direct/"))
    if run is None or run.planner not in tenant.agents or not briefs.was_answered_by_an_agent(run):
        return None
    answer = contents.get(tx, run.id, content_keys.ANSWER)
    if answer and briefs.asks_back(run, answer) and tx.now() - (run.finished_at or 0) < _OPEN_FOR_MS:
        return OpenQuestion(run, answer)
    return None


def findings_for(
    tx: Transaction, config: Config, keys: Keyring, asker: Actor, asked: OpenQuestion | None
) -> briefs.OpenHandoff | None:
    """Write the brief for a reply. The earlier run stays locked, so that erasure cannot miss this copy."""
    tenant = config.tenants[asker.tenant_id]
    if asked is None or not (run := runs.get(tx, asked.run.id, lock=True)).has_content:
        return None
    state = with_linked_runs(tx, run_store.load(tx, run.id))
    taken = contents.get(tx, run.id, content_keys.HANDOFF_TAKEN) or {}
    # The asker may have lost a role since.
    tools = permitted_tools(tenant, run, asker)
    found = [call for call in state.calls if call.status.has_result and is_evidence(call)][-_MOST_RESULTS:]
    # Earlier results keep their size, so only a few replies' worth of them go on.
    evidence = [
        *taken.get("evidence", ()),
        *(evidence_of(config, state, call, among=len(found)) for call in found),
    ]
    while len(evidence) > len(found) and byte_size(readable(evidence)) > 2 * config.limits.result_bytes_shown:
        del evidence[0]
    fields = {
        "run": run.id,
        "from": run.planner,
        "to": run.person,
        "question": taken.get("question", state.question),
        "asked_back": asked.answer,
        "asked_at": moment(run.finished_at or 0).isoformat(timespec="minutes"),
        "evidence": [item for item in evidence if item["tool"] in tools],
        "ledger": [*taken.get("ledger", ()), *ledger_of(tenant, state)],
    }
    return briefs.OpenHandoff(run, briefs.sealed(keys, run.tenant, fields))
