"""How archiving and verifying grow with the number of runs: `python -m benchmarks.archive`."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import fields
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sayso.audit import sealing
from sayso.db import Ledger, schema, scope, tables
from sayso.db.engine import open_engine
from sayso.keys import Keyring, new_id
from sayso.models import EventType, Run, RunState, RunStatus, StopReason, content_keys
from sayso.models.content_keys import OutcomeContent, QuestionContent
from sayso.settings import Settings
from sayso_orchestrator.metrics import rollups
from tests.support.launching import SAYSO, clean_environment
from tests.support.servers import Postgres, missing_binaries

_KEY = "a key for benchmarks only"
_AT_ONCE = 1000
_MOST_TIME_RATIO, _MOST_MEMORY_RATIO = 1.5, 1.25
_RUN = {
    **dict.fromkeys(("thread", "reply_to", "request_key")),
    **dict.fromkeys(("request_digest", "config_version"), ""),
    "tenant": "site",
    "person": "asker",
    "planner_kind": "agent",
    "planner": "helper",
    "max_steps": 9,
    "max_repeats": 3,
    "max_cost": 0,
    "time_left": 0,
}
_READ = {"position": 0, "tool": "read", "status": "succeeded", "verdict": "allow", "attempts": 1}
_READ |= {"has_facts": False, "holds_key": False}


def _add_run(rows: dict[str, list[dict[str, Any]]], at: int) -> None:
    """Make up a finished run with two reads, six events and 2 kB of content."""
    given: dict[str, Any] = _RUN
    run = Run(id=new_id("run"), created_at=at, **given)
    state, own = RunState(run, at), {"run_id": run.id}
    asked = state.keep_for_trail(content_keys.QUESTION, QuestionContent(text="Why is it open?", arguments={}))
    state.record(EventType.RUN_STARTED, person=run.person, question_digest=asked)
    for step in (1, 2):
        call_id = new_id("call")
        result = state.keep_for_trail(
            content_keys.outcome(call_id), OutcomeContent(result=os.urandom(500).hex(), note=None)
        )
        state.record(EventType.CALL_PROPOSED, call=call_id, step=step)
        state.record(EventType.TOOL_OBSERVATION, call=call_id, result_digest=result)
        rows["calls"].append({"id": call_id, "step": step, "created_at": at, "closed_at": at, **_READ, **own})
    state.record(
        EventType.STOP, reason="accepted", answer_digest=state.keep_for_trail(content_keys.ANSWER, "No part.")
    )
    run.status, run.stop_reason, run.finished_at, run.unsealed = (
        RunStatus.FINISHED,
        StopReason.ACCEPTED,
        at,
        True,
    )
    rows["runs"].append({each.name: getattr(run, each.name) for each in fields(run) if each.name != "tenant"})
    rows["events"] += [vars(event) | own for event in state.pending.events]
    rows["contents"] += [
        {"name": name, "salt": kept.salt, "body": kept.body, **own} for name, kept in state.contents.items()
    ]


def _fill(ledger: Ledger, count: int) -> None:
    for first in range(0, count, _AT_ONCE):
        rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for at in range(first, min(first + _AT_ONCE, count)):
            _add_run(rows, at)
        with ledger.write("site") as tx:
            for name in ("runs", "calls", "events", "contents"):
                tx.run_each(scope.insert(tables.metadata.tables[name]), rows[name])
        while sealing.seal_batch(ledger, Keyring(_KEY.encode()), "site"):
            pass
    with ledger.write("site") as tx:
        rollups.add(tx, 0, tx.now(), {}, Counter())


def _megabytes(ledger: Ledger) -> int:
    """Compact the database, and return its size."""
    with ledger.engine.connect().execution_options(sayso_begin=None) as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(sa.text("VACUUM FULL ANALYZE"))
            size = "SELECT pg_database_size(current_database())"
        else:
            connection.execute(sa.text("VACUUM"))
            size = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
        return round(int(connection.execute(sa.text(size)).scalar_one()) / 1e6)


def _timed(env: dict[str, str], count: int, *arguments: str) -> dict[str, float]:
    """Run a command over all the runs, and return its time and its peak memory."""
    began, before, peak = time.monotonic(), os.times(), 0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([SAYSO, *arguments, "--json"], env=env, stdout=output)
        while process.poll() is None:
            # The figure that `wait4` gives would include this process's own memory.
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) if found else peak
            time.sleep(0.05)
        output.seek(0)
        if process.returncode or json.load(output)["tenants"][0]["runs"] != count:
            sys.exit(f"sayso {' '.join(arguments)} did not cover all {count} runs.")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    figures = {"s": time.monotonic() - began, "cpu_s": cpu, "peak_mb": peak / 1024}
    return {f"{arguments[1]}_{name}": round(value, 1) for name, value in figures.items()}


def measure(count: int, database_url: str | None) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="sayso-archive-") as scratch:
        folder = Path(scratch)
        (folder / "sayso.yaml").write_text(json.dumps({"version": 1, "tenants": {"site": {}}}))
        (folder / "archives").mkdir()
        env = clean_environment(
            SAYSO_CONFIG=str(folder / "sayso.yaml"),
            SAYSO_DATA_DIR=scratch,
            SAYSO_ARCHIVE_DIR=str(folder / "archives"),
            SAYSO_DATABASE_URL=database_url or "",
            SAYSO_SECRET_KEY=_KEY,
        )
        ledger = Ledger(open_engine(Settings(database_url=database_url, data_dir=folder)))
        schema.migrate(ledger.engine)
        _fill(ledger, count)
        figures: dict[str, float] = {"database_mb_before": _megabytes(ledger)}
        figures |= _timed(env, count, "archive", "move", "--older-than", "1d")
        figures |= _timed(env, count, "audit", "verify")
        figures["database_mb_after"] = _megabytes(ledger)
        figures["files_mb"] = round(sum(path.stat().st_size for path in folder.glob("archives/*/*")) / 1e6)
        ledger.engine.dispose()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000, help="it is compared with a tenth as many")
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="postgresql")
    options = parser.parse_args()
    if options.runs < 10:
        parser.error("--runs must be at least 10")
    counts = options.runs // 10, options.runs
    if options.database == "sqlite":
        small, large = (measure(count, None) for count in counts)
    elif reason := missing_binaries():
        sys.exit(reason)
    else:
        with Postgres(fsync=True) as postgres:
            small, large = (measure(count, postgres.new_database()) for count in counts)
    most = {f"{name}_cpu_s": 10 * _MOST_TIME_RATIO for name in ("move", "verify")}
    most |= {f"{name}_peak_mb": _MOST_MEMORY_RATIO for name in ("move", "verify")}
    missed = [name for name, ratio in most.items() if large[name] > small[name] * ratio]
    print(
        json.dumps({"small": small, "large": large, "missed": missed, "load": round(os.getloadavg()[0], 1)})
    )
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
