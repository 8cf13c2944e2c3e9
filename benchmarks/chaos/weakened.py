"""`sayso`, with the safeguard that `WITHOUT` names taken out. It shows that the benchmark can fail."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from sayso.db import jobs, run_statements
from sayso.db.run_store import Transition
from sayso.errors import FencedOut
from sayso.keys import new_token
from sayso.models import JobResult
from sayso.policy import gate
from sayso_orchestrator.cli import main
from sayso_workers.job import CallJob
from sayso_workers.writes import send_write


def _without_the_unknown_state() -> None:
    """A write that may have happened is sent again, as a queue with retries would do."""
    for way_out in ("settle_or_resend", "leave_to_operator"):
        patch(f"sayso_workers.reconcile.{way_out}", send_write).start()


def _without_joining() -> None:
    """An outside agent's retry is a new call, as it is to a plain gateway."""
    patch("sayso_orchestrator.outside.proposing._Request._precedents", lambda *_: []).start()
    usual_key = gate._write_key

    # Otherwise the key, which a token's identical writes share, would stop the repeat by itself.
    def own_key(context: gate.PolicyContext, *others: Any) -> Any:
        return usual_key(replace(context, request_key=context.request_key or new_token()), *others)

    patch.object(gate, "_write_key", own_key).start()


def _without_the_fence() -> None:
    """A worker that has lost its lease commits all the same, whatever has become of its job meanwhile."""
    guard, end = run_statements._guard, jobs.end

    def end_any_lease(*arguments: Any) -> None:
        with suppress(FencedOut):
            end(*arguments)

    def commit_anyway(job: CallJob, transition: Transition) -> JobResult | None:
        result = job.run_job.commit(transition)
        job.call = job.run_job.state.call(job.call.id)
        return result

    def without_holder(name: run_statements.Guard, dialect: str) -> Any:
        return guard("locked" if name == "held" else name, dialect)

    patch.object(run_statements, "_guard", without_holder).start()
    patch.object(jobs, "end", end_any_lease).start()
    patch.object(CallJob, "commit", commit_anyway).start()
    patch("sayso.queue.run_job._has_moved_on", lambda *_: False).start()


SAFEGUARDS: dict[str, Callable[[], None]] = {
    "unknown-state": _without_the_unknown_state,
    "joining": _without_joining,
    "fence": _without_the_fence,
    "synchronous-standby": lambda: None,  # the failover takes this one out, as it is no part of Sayso
}

if __name__ == "__main__":
    SAFEGUARDS[os.environ["WITHOUT"]]()
    main()
