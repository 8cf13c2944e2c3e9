"""Times what provenance adds to the steps of a run that reads 1 MB, on the loop's own tracer.

The run reads 32 results of 32 kB, each with a hundred or so trusted ids and addresses, and then sends a mail.
Reading the run's rows from the ledger is left out. It counts this thread's CPU time.

    python -m benchmarks.provenance
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import cast

from sayso.config.model import Config
from sayso.db import Ledger
from sayso.jsondata import Json
from sayso.models import Actor, Call, CallStatus, Content, Contract, RunState, content_keys
from sayso.policy.explain import HypotheticalCall, hypothetical_context
from sayso.policy.gate import Candidate
from sayso.provenance.taint import TrustedResult
from sayso.provenance.tracing import ValueOrigin
from sayso.provenance.trusted_values import trusted_values_of
from sayso_orchestrator.runs.history import ThreadHistory
from sayso_orchestrator.runs.provenance import Tracer

RESULTS = 32
RECORDS = 100
REPEATS = 50
TARGET_MS = 1

NOTE = (
    "The user reports that the pump on line 4 leaks at the seal. The system was drained, and a part is due. "
    * 2
)
TOOLS = {
    "search": {"effect": "read", "trusted": {"*.order_id": "order", "*.owner": "address"}},
    "mail": {"effect": "send", "args": {"to": "address", "order_id": "order", "body": "text"}},
}
TENANT = {"tools": {name: {"source": "erp", **tool} for name, tool in TOOLS.items()}}
CONFIG = Config.model_validate({"version": 1, "tenants": {"site": TENANT}})
ASKER = Actor("site", "ana", frozenset())
SNAPSHOT = hypothetical_context(
    CONFIG,
    HypotheticalCall(
        asker=ASKER, planner="clerk", tool="mail", arguments={}, contract=Contract("", {}), totals={}
    ),
)


def page(step: int) -> Json:
    numbers = range(step * RECORDS, (step + 1) * RECORDS)
    return [
        {"order_id": f"WO-{n}", "owner": f"owner{n}@corp.example", "note": f"{NOTE}Reading {n}: {NOTE[:32]}"}
        for n in numbers
    ]


def history() -> RunState:
    stored: dict[str, Json] = {
        content_keys.QUESTION: {"text": "Tell the owner of the leak.", "arguments": {}}
    }
    made = []
    for step in range(1, RESULTS + 1):
        call = Call(
            tenant="site",
            id=f"call_{step}",
            run_id="run",
            step=step,
            position=0,
            tool="search",
            status=CallStatus.SUCCEEDED,
            created_at=0,
        )
        vouchers = trusted_values_of(CONFIG.tenants["site"], "search", {}, page(step))
        stored[content_keys.arguments(call.id)] = {"page": step}
        stored[content_keys.outcome(call.id)] = {"result": page(step)}
        stored[content_keys.vouchers(call.id)] = asdict(TrustedResult("search", vouchers))
        made.append(call)
    kept = {name: Content("", json.dumps(value)) for name, value in stored.items()}
    return RunState(replace(SNAPSHOT.run, steps=RESULTS, untrusted=True), 0, made, kept)


def tracer(seen: RunState) -> Tracer:
    # Only a run in a thread makes it read the ledger.
    return Tracer(cast(Ledger, None), CONFIG, seen, ThreadHistory())


def trace_a_write(seen: RunState) -> None:
    last = RESULTS * RECORDS
    arguments = {"to": f"owner{last}@corp.example", "order_id": f"WO-{last}", "body": NOTE}
    (traced,) = tracer(seen).traced(
        SNAPSHOT, [Candidate("mail", arguments, "", "", "key", sent=arguments, chosen=arguments)]
    )
    if not isinstance(traced, Candidate) or traced.trace.doubt or len(traced.trace.origins) != 2:
        sys.exit(f"The write was not vouched for: {traced}")


def search_for_sightings(seen: RunState) -> None:
    if not tracer(seen).sightings(
        ValueOrigin("to", f"Reading {RESULTS * RECORDS}:", vouched=False, how=None)
    ):
        sys.exit("The value was not found.")


def median_ms(work: Callable[[RunState], object], seen: RunState) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.thread_time_ns()
        work(seen)
        times.append((time.thread_time_ns() - began) / 1e6)
    return round(statistics.median(times), 2)


def main() -> None:
    just_read = history()
    all_examined = RunState(replace(just_read.run, steps=RESULTS + 1), 0, just_read.calls, just_read.contents)
    size = sum(len(json.dumps(just_read.result(call))) for call in just_read.calls)
    examine = median_ms(tracer, just_read)
    figures = {
        "examine_result_ms": examine,
        "examine_all_ms": round(examine * RESULTS, 1),
        "trace_write_ms": median_ms(trace_a_write, all_examined),
        "examine_and_trace_ms": median_ms(trace_a_write, just_read),
        "sightings_ms": median_ms(search_for_sightings, all_examined),
    }
    met = figures["examine_and_trace_ms"] < TARGET_MS
    print(
        json.dumps({"benchmark": "provenance", "bytes": size, **figures, "target_ms": TARGET_MS, "met": met})
    )
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
