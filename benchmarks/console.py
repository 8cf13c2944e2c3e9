"""How quickly each page and /metrics answer over a long history: `python -m benchmarks.console`.

A few real runs are copied in SQL until the ledger has enough events, so each row has its true shape.
The copies' hash chains do not verify, and nothing here reads them.
"""

import argparse
import json
import math
import os
import platform
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sayso.config.loading import load_config
from sayso.db.tables import DAY_MS, metadata
from sayso.db.totals import amounts
from sayso_memory import service
from sayso_memory.models import Claim, Origin
from sayso_orchestrator.metrics import rollups
from tests.fakes.providers import Provider
from tests.fakes.slack import Slack
from tests.integration.console.support import Visitor, troubled_site
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, missing_binaries
from tests.support.sites import Company
from tests.support.waiting import eventually

_TARGET_MS = 300
_DAYS = 90
_APPROVERS = 20
_PENDING = 1000
_RUN_OF = {
    "runs": "id",
    **dict.fromkeys(("calls", "events", "contents", "approvals"), "run_id"),
    **dict.fromkeys(("asks", "votes"), "(SELECT run_id FROM approvals WHERE id = approval_id)"),
    amounts.name: "(SELECT run_id FROM calls WHERE id = call_id)",
    "work": "subject",
}
_UNIQUE = ("id", "run_id", "call_id", "approval_id", "subject", "write_key")
_HOLDING_IDS = ("data", "name")


def _copied(table: str, column: str) -> str:
    """The value for copy number `n`, which is `age` older than its original."""
    if column in _UNIQUE:
        return f"{column} || '_' || n"
    if column in _HOLDING_IDS:
        return rf"regexp_replace({column}, '(call|apr)_[0-9a-f]+', '\&_' || n, 'g')"
    if (table, column) == ("votes", "person"):
        return f"'approver-' || n % {_APPROVERS}"
    if column == "unsealed":
        return "FALSE"
    return f"{column} - age" if column == "at" or column.endswith("_at") else f'"{column}"'


def copy_runs(connection: sa.Connection, run_ids: list[str], times: int, over_ms: int) -> None:
    for name, run_of in _RUN_OF.items():
        columns = [column.name for column in metadata.tables[name].columns if column.computed is None]
        statement = f"""INSERT INTO {name} ({", ".join(f'"{column}"' for column in columns)})
            WITH originals AS MATERIALIZED (SELECT * FROM {name} WHERE {run_of} = ANY(:run_ids))
            SELECT {", ".join(_copied(name, column) for column in columns)}
            FROM generate_series(1, {times}) n, originals,
                LATERAL (SELECT n::bigint * {over_ms} / {times} AS age) aged ORDER BY n DESC"""
        connection.execute(sa.text(statement), {"run_ids": run_ids})


def _fill(trouble: Any, events: int, facts: int) -> None:
    site, deployment = trouble.site, trouble.site.deployment
    finished = [trouble.answered, site.ask("Why is order 1 still open?", "colleague")]
    finished += [site.ask(f"Why is order {number} still open?") for number in (2, 3)]
    purchase = site.start("Order the part for 4")
    site.decide(site.pending(2)[-1])
    finished.append(site.finished(purchase))
    each_time = sum(len(site.events(run)) for run in finished)
    site.wait_until_idle()
    deployment.kill("steps")  # or the rollups' mark would pass a history that is yet to come
    deployment.sql("DELETE FROM rollups")
    claim = partial(Claim, system="erp", origin=Origin.PERSON, written_by="operator")
    claims = (
        claim(subject=f"pump {n // 5}", attribute=f"reading {n % 5}", value=f"{n} V") for n in range(facts)
    )
    with deployment.ledger.write(site.name) as tx:
        service.write(tx, load_config(deployment.variables["config"]), claims)
    with deployment.ledger.engine.connect().execution_options(sayso_begin=None) as connection:
        # The references hold by construction, and checking each row's would take most of the time.
        connection.execute(sa.text("SET session_replication_role = replica"))
        copy_runs(connection, [trouble.waiting["id"]], _PENDING, DAY_MS // 24)
        copy_runs(connection, [run["id"] for run in finished], math.ceil(events / each_time), _DAYS * DAY_MS)
        connection.execute(sa.text("VACUUM ANALYZE"))  # as autovacuum would have, over those months
    deployment.start()

    def is_rolled_up() -> bool:
        with deployment.ledger.read(site.name) as tx:
            return bool(rollups.mark(tx) > tx.now() - 120_000)

    eventually(is_rolled_up, "the rollups", timeout=1200)


def _pages(trouble: Any) -> dict[str, Callable[[], Any]]:
    site, ids = trouble.site, trouble.ids
    paths = {
        "operator": [
            *("/runs", "/runs?status=waiting", "/runs?status=finished", "/runs?person=buyer"),
            *("/runs?q=order", "/runs?q=nowhere", "/runs?q=order+nowhere", "/runs?reason=loop_detected"),
            *("/runs/{run_id}", "/runs/{run_id}/export", "/approvals?status=approved"),
            *("/attention", "/queues", "/queues?span=day", "/queues?span=week"),
            *("/escalations", "/escalations?days=30", "/escalations?days=90"),
            *("/facts", "/facts?q=pump", "/facts/{fact_id}", "/facts/{fact_id}/erase/subject"),
            *("/conflicts", "/sources", "/escalations/rules"),
        ],
        "buyer": ["/approvals", "/approvals?status=approved", "/approvals/{approval_id}"],
        "supervisor": ["/runs", "/runs?q=nowhere", "/approvals?status=rejected", "/escalations"],
    }
    pages: dict[str, Callable[[], Any]] = {"/metrics": partial(site.deployment.http.get, "/metrics")}
    for person in reversed(paths):  # suggested rules come last, as their replay goes on afterwards
        visitor = Visitor(site, person)
        pages |= {f"{path} as {person}": partial(visitor.get, path.format(**ids)) for path in paths[person]}
    return pages


def _timed(fetch: Callable[[], Any], requests: int) -> dict[str, int]:
    times = []
    for _ in range(requests):
        began = time.monotonic()
        fetch().raise_for_status()
        times.append((time.monotonic() - began) * 1000)
    p95 = sorted(times)[math.ceil(0.95 * requests) - 1]
    return {"p50_ms": round(statistics.median(times)), "p95_ms": round(p95)}


def measure(events: int, facts: int, requests: int) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory(prefix="sayso-console-") as scratch,
        Postgres() as postgres,
        Redis() as redis,
        Provider() as model,
        Slack() as slack,
        Deployment(Path(scratch), postgres, redis) as deployment,
    ):
        trouble = troubled_site(Company(deployment, Path(scratch), model), model, slack, "")
        _fill(trouble, events, facts)
        sizes = {
            table: deployment.sql(f"SELECT COUNT(*) AS rows FROM {table}")[0]["rows"]
            for table in ("events", "runs", "calls", "approvals", "facts")
        }
        load = round(os.getloadavg()[0], 2)
        pages = {name: _timed(fetch, requests) for name, fetch in _pages(trouble).items()}
    return {**sizes, "pages": pages, "load_before": load}


def main() -> None:
    parser = argparse.ArgumentParser(description="How quickly each page and /metrics answer.")
    parser.add_argument("--events", type=int, default=1_000_000, help="events in the ledger, at least")
    parser.add_argument("--facts", type=int, default=10_000)
    parser.add_argument("--requests", type=int, default=40, help="for each page")
    options = parser.parse_args()
    if min(options.events, options.facts, options.requests) < 1:
        parser.error("--events, --facts and --requests must be at least 1")
    if reason := missing_binaries():
        sys.exit(reason)

    figures = measure(options.events, options.facts, options.requests)
    for name, took in figures["pages"].items():
        print(f"{took['p50_ms']:5} ms at p50 {took['p95_ms']:5} ms at p95  {name}")
    missed = [name for name, took in figures["pages"].items() if took["p95_ms"] >= _TARGET_MS]
    print(f"{len(missed)} of {len(figures['pages'])} missed the target of under {_TARGET_MS} ms at p95.")
    machine = {"cores": os.cpu_count(), "python": platform.python_version()}
    print(json.dumps({**figures, "missed": missed, **machine}))
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
