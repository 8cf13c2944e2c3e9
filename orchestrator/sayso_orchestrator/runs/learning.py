"""Turns a run's results into facts: by a tool's `facts` mappings, or by an agent's call of `remember`."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from sayso.config.model import Config, Tenant
from sayso.config.tools import ARGUMENTS, RESULT, FactMapping, Tool
from sayso.config.values import milliseconds
from sayso.db import Transaction, calls, contents, run_store
from sayso.errors import BadInput, NotNow, ToolError
from sayso.jsondata import Json, JsonObject, readable
from sayso.models import (
    Actor,
    Call,
    CallStatus,
    Done,
    EventType,
    JobResult,
    Lease,
    RunState,
    WaitFor,
    content_keys,
)
from sayso.paths import PLACEHOLDER, join_path, split_path, through_last_star, values_at
from sayso.runtime import Runtime
from sayso.tracing.spans import follow
from sayso_memory import erasure, service, store, validation
from sayso_memory.models import Claim, Origin, Readers, Rules, readers_of
from sayso_orchestrator.runs.answers import cited_call
from sayso_orchestrator.runs.readers import READERS, parse_readers
from sayso_orchestrator.runs.summary import result_for_models
from sayso_workers.job import CallJob

_MOST_FACTS_A_CALL = 500
_BUSY_SECONDS = 1

# Between two letters or digits, these make one token: pump-19, 1.380, a@b.example, 10:30.
_JOINER = r"[-\u2010-\u2013./,:@'\u2019]"
_SIGN_OR_POINT = r"[-\u2212.,]"
_PIECE = re.compile(r"\d+|[^\W\d_]+")


@dataclass(frozen=True)
class Reading:
    """One value that a mapping found in a result."""

    mapping: FactMapping
    subject: str | None
    """None when a path in its template gave nothing. So is `record`."""
    record: str | None
    value: Json


def learn_from_call(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    """Run `learn` as a background task."""
    with run_store.locked(tx, calls.get(tx, lease.subject).run_id) as state:
        follow(state.run)
        return learn(tx, state, runtime.config)


def unlearned(state: RunState) -> list[Call]:
    """Return the calls whose results have yet to be turned into facts."""
    succeeded = (call for call in state.calls if call.has_facts and call.status is CallStatus.SUCCEEDED)
    return [call for call in succeeded if _mark(call) not in state]


def learn(tx: Transaction, state: RunState, config: Config) -> JobResult:
    """Store the facts that `facts` mappings find in a run's results. No other function does.

    The commit that closes a call schedules this as a task, so the facts are stored even if the run stops. The
    run's next step applies it too, if it gets there first, so that the run finds what it has just read.
    """
    # An operator can confirm a write after its run's results, and the marks on them, were archived.
    if not (state.run.has_content and (pending := unlearned(state))):
        return Done()
    # An import may hold memory for minutes, and the run must not wait for it.
    if not store.try_lock(tx):
        return WaitFor(_BUSY_SECONDS)
    try:
        erasure.require_unerased(tx, [state.run.id])
    except erasure.FactErased:
        return WaitFor(_BUSY_SECONDS)
    tenant = config.tenants.get(state.run.tenant)
    for call in pending:
        state.keep(_mark(call), True)
        if tenant and (tool := tenant.tools.get(call.tool)) and tool.source == call.source:
            _store(tx, state, config, call, tool)
    return Done()


def _mark(call: Call) -> content_keys.Key[bool]:
    return content_keys.Key(f"learned:{call.id}")


def _store(tx: Transaction, state: RunState, config: Config, call: Call, tool: Tool) -> None:
    (arguments,) = contents.judged_arguments(tx, [(call.run_id, call.id)])
    result = state.result(call)
    readings = [reading for mapping in tool.facts for reading in readings_of(mapping, arguments, result)]
    rules, claims = Rules.of(config, call.tenant), []
    also_needed = cache(partial(_readers_of_arguments, state, config.tenants[call.tenant], call))
    for reading in readings[:_MOST_FACTS_A_CALL]:
        readers = also_needed(*quoted_arguments(reading.mapping, arguments))
        claim = _mapped_claim(state, call, tool, reading, readers or ())
        if cause := _unusable(reading, readers) or validation.objection(rules, claim, state.now):
            state.record(EventType.MEMORY_REJECTED, call=call.id, reason="refused", cause=cause)
        else:
            claims.append(claim)
    if (surplus := len(readings) - _MOST_FACTS_A_CALL) > 0:
        cause = f"One result gives at most {_MOST_FACTS_A_CALL} facts."
        state.record(EventType.MEMORY_REJECTED, call=call.id, reason="refused", cause=cause, count=surplus)

    def note(written: service.Written) -> None:
        state.record(EventType.MEMORY_WRITTEN, call=call.id, fact=written.fact.id, origin=Origin.MAPPED)

    if claims:
        service.write(tx, config, claims, on_written=note)


def _readers_of_arguments(state: RunState, tenant: Tenant, call: Call, *quoted: str) -> Readers | None:
    """Return who may read a fact that quotes arguments, or None if no roles would be safe.

    Unless the asker typed an argument, it could repeat something restricted that the planner has read.
    """
    if not state.run.private or all(holds(state.question, text) for text in quoted):
        return ()
    if state.run.secret or _may_be_personal(state, tenant):
        return None
    return readers_of_all_seen(tenant, state, before_step=call.step)


def _may_be_personal(state: RunState, tenant: Tenant) -> bool:
    """Return whether the run may have seen what one person's sign-in shows. No role stands for one person."""
    return state.run.private and any(source.is_personal for source in tenant.sources.values())


def _unusable(reading: Reading, readers: Readers | None) -> str | None:
    if readers is None:
        return "The mapping quotes an argument, and the run has read something that no role opens."
    if reading.subject is None:
        return "A path in the mapping's subject gave no text or number."
    return None if is_plain(reading.value) else "The value is a list or an object."


def _mapped_claim(state: RunState, call: Call, tool: Tool, reading: Reading, readers: Readers) -> Claim:
    observed_at = call.closed_at or state.now
    return Claim(
        subject=reading.subject or "",
        attribute=reading.mapping.attribute,
        value=readable(reading.value),
        system=reading.mapping.source,
        record=reading.record or call.tool,
        observed_at=observed_at,
        valid_until=observed_at + milliseconds(reading.mapping.valid_for),
        readers=readers_of(tool.roles, *readers),
        untrusted=tool.untrusted_text or (state.run.untrusted and reading.mapping.quotes_arguments),
        origin=Origin.MAPPED,
        written_by=state.run.person,
        run_id=call.run_id,
        call_id=call.id,
    )


def readings_of(mapping: FactMapping, arguments: Json, result: Json) -> Iterator[Reading]:
    """Apply a mapping to a result. A field that is absent, null or blank gives no reading."""
    for way in _ways([{RESULT: result, ARGUMENTS: arguments}], split_path(mapping.value)):
        if is_plain(way[-1]) or isinstance(way[-1], dict | list):
            record = _filled(mapping.record, way) if mapping.record else None
            yield Reading(mapping, _filled(mapping.subject, way), record, way[-1])


def quoted_arguments(mapping: FactMapping, arguments: Json) -> list[str]:
    """Return the arguments, chosen by a planner, that the mapping puts into its facts."""
    paths = PLACEHOLDER.findall(f"{mapping.subject}{mapping.record or ''}")
    quoted = (value for path in paths for value in values_at({ARGUMENTS: arguments}, path))
    return [readable(value) for value in quoted if is_plain(value)]


def is_plain(value: Json) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and bool(value.strip()))


def _ways(passed: list[Json], steps: Sequence[str]) -> Iterator[list[Json]]:
    """Yield the chain of parents down to each value that the steps reach, so its siblings can be found."""
    if not steps:
        yield passed
        return
    for member in values_at(passed[-1], steps[0]):
        yield from _ways([*passed, member], steps[1:])


def _filled(template: str, way: Sequence[Json]) -> str | None:
    parts = PLACEHOLDER.split(template)
    for place in range(1, len(parts), 2):
        depth = len(through_last_star(parts[place]))
        rest = split_path(parts[place])[depth:]
        (found,) = values_at(way[depth], join_path(rest)) if rest else [way[depth]]
        if not is_plain(found):
            return None
        parts[place] = readable(found)
    return "".join(parts)


def remember(job: CallJob, tx: Transaction, state: RunState, asker: Actor) -> JsonObject:
    """Run the `remember` tool. The model chooses a subject and an attribute; the host decides all else."""
    try:
        claim = _proposed_claim(job, state, asker)
        if not store.try_lock(tx):
            raise NotNow
        written = service.write_one(tx, job.config, claim)
    except BadInput as refusal:
        state.record(EventType.MEMORY_REJECTED, call=job.call.id, reason="refused", cause=str(refusal))
        raise ToolError(f"Not remembered. {refusal}") from None
    about = {"call": job.call.id, "fact": written.fact.id}
    state.record(EventType.MEMORY_WRITTEN, **about, origin=Origin.PROPOSED, cited=claim.call_id)
    # The same whether or not it was known, which the asker may have no right to learn.
    return {"remembered": True}


def _proposed_claim(job: CallJob, state: RunState, asker: Actor) -> Claim:
    """Build a claim from the call, or raise `BadInput`. That goes into the trail, so it quotes nothing."""
    proposed = job.arguments
    cited = cited_call(state.calls, int(proposed["observation"]), before_step=job.call.step)
    # A replay's result may be much older than its call.
    if cited is None or cited.status is not CallStatus.SUCCEEDED:
        raise BadInput("This run has seen no such result. Cite the `observation` number in a result's tag.")
    if cited.is_built_in:
        raise BadInput("Only a result from another system can be cited, and memory's own cannot.")
    tool = job.tenant.tools.get(cited.tool)
    # The subject and the attribute are the model's words, and could carry anything that it has read.
    if tool is None or tool.secret or state.run.secret:
        raise BadInput("Nothing may be remembered once a secret tool has been read, nor from a removed tool.")
    if _may_be_personal(state, job.tenant):
        raise BadInput("Nothing may be remembered by a run that may have read from a person's own account.")
    if (readers := readers_of_all_seen(job.tenant, state, before_step=job.call.step)) is None:
        raise BadInput("Nothing may be remembered here, as it is not known who may read the earlier answers.")
    if not holds(result_for_models(job.tenant.tools, state, cited), proposed["value"]):
        raise BadInput("That result does not hold the value, as a whole field or phrase.")
    # What a run has written, it can read back, and so can whoever takes over from it.
    writes = [call for call in state.calls if call.is_write and not call.is_built_in]
    own_arguments = [state.arguments(call) for call in (cited, *writes) if call.step <= cited.step]
    taken = state.get(content_keys.HANDOFF_TAKEN) or {}
    own_arguments += [entry["arguments"] for entry in taken.get("ledger", ())]
    if could_be_echo(own_arguments, proposed["value"]):
        raise BadInput("The value is in this run's own arguments, so the result may only be repeating it.")
    return Claim(
        subject=proposed["subject"],
        attribute=proposed["attribute"],
        value=proposed["value"],
        system=cited.source or "",
        record=cited.tool,
        observed_at=cited.closed_at,
        readers=readers,
        untrusted=tool.untrusted_text or state.run.untrusted,
        origin=Origin.PROPOSED,
        written_by=asker.person,
        run_id=cited.run_id,
        call_id=cited.id,
    )


def holds(result: Json, value: str) -> bool:
    """Return whether a value is a field of a result, or a phrase in one, ignoring case, spacing and keys."""
    wanted = _folded(value)
    if not _PIECE.search(wanted):
        return False
    unsigned = rf"(?<!{_SIGN_OR_POINT})" if wanted[0].isdigit() else ""
    phrase = re.compile(rf"(?<!\w)(?<!\w{_JOINER}){unsigned}{re.escape(wanted)}(?!{_JOINER}?\w)")
    return any(wanted in text and phrase.search(text) for text in map(_folded, _texts(result, keys=False)))


def could_be_echo(arguments: Json, value: str) -> bool:
    """Return whether the arguments hold every word and number of the value, in any order."""
    given = {piece for text in _texts(arguments, keys=True) for piece in _pieces(text)}
    return _pieces(value) <= given


def _pieces(text: str) -> set[str]:
    return set(_PIECE.findall(_folded(text)))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _texts(value: Json, *, keys: bool) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()] if keys else list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _texts(member, keys=keys)
    elif value is not None:
        yield readable(value)


def readers_of_all_seen(tenant: Tenant, state: RunState, *, before_step: int) -> Readers | None:
    """Return who may read a planner's words, which could repeat anything that it has been shown.

    Return None if no roles would be safe.
    """
    noted = parse_readers(state.get(READERS), before_step=before_step) if state.run.private else ()
    if noted is None:
        return None
    # A tool may have been given roles since it was read.
    answered = (call for call in state.calls if call.status.has_result or call.status is CallStatus.FAILED)
    tools = (tenant.tools.get(call.tool) for call in answered if call.step < before_step)
    return readers_of(*noted, *(tool.roles for tool in tools if tool))
