"""How quickly a click is acted on while many approvals are pending: `python -m benchmarks.approvals`."""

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
from contextlib import closing
from pathlib import Path
from typing import Any

from sayso.runtime import Runtime
from sayso_orchestrator.runs.start import Question, start_run
from tests.fakes.slack import Slack
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, missing_binaries

_TENANT = "site"
_TARGETS_MS = {"ack_p99_ms": 100, "click_to_tool_p50_ms": 100}
_WARM_UP_CLICKS = 5
_STUCK_SECONDS = 120
# The tool's first act is to note the time, by a clock that all processes of one machine share.
_CODE = """
import time
from pathlib import Path

import sayso


def order_part(context: sayso.ToolContext, order_id: str) -> str:
    began = time.monotonic()
    Path(context.settings["folder"], order_id).write_text(f"{began}\\n")
    return "ordered"


def buy(run: sayso.Run, order_id: str) -> str:
    return run.call("order_part", order_id=order_id)
"""


def _config(folder: Path, slack: Any | None) -> dict[str, Any]:
    """With no Slack, approvals get no card."""
    tenant = {
        "people": {"asker": {"slack": "U01"}, "buyer": {"slack": "U02", "roles": ["purchasing"]}},
        "sources": {"erp": {"python": "erp.py", "settings": {"folder": str(folder / "started")}}},
        "tools": {"order_part": {"source": "erp", "effect": "purchase"}},
        "workflows": {
            "buy": {
                "python": "erp.py:buy",
                "match": [r"buy (?P<order_id>\w+)"],
                "tools": ["order_part"],
                "budget": {"max_steps": 3, "deadline": "10m"},
            }
        },
        "approvers": {"default": {"role": "purchasing", "channel": "C02"}},
    }
    if slack is None:
        return {"version": 1, "tenants": {_TENANT: tenant}}
    tenant["slack"] = {"team_id": slack.team_id}
    return {"version": 1, "slack": slack.config(), "tenants": {_TENANT: tenant}}


def _wait_for(remaining: Callable[[], int], what: str, interval: float = 0.25) -> None:
    """For as long as the count keeps changing."""
    last, changed_at = None, time.monotonic()
    while count := remaining():
        if count != last:
            last, changed_at = count, time.monotonic()
        elif time.monotonic() - changed_at > _STUCK_SECONDS:
            sys.exit(f"Gave up waiting for {what}, with {count} to go.")
        time.sleep(interval)


def _count(deployment: Any, rows: str) -> int:
    return int(deployment.sql(f"SELECT COUNT(*) AS n FROM {rows}")[0]["n"])


def _park(deployment: Any, pending: int) -> None:
    """Real runs, which the real workers take as far as their approvals."""
    with closing(Runtime.open(deployment.settings)) as runtime:
        if (asker := runtime.actor(_TENANT, "asker")) is None:
            sys.exit("The asker is not in the configuration.")
        for number in range(pending):
            start_run(runtime, asker, Question(f"buy parked{number}"))
    _wait_for(lambda: pending - _count(deployment, "approvals WHERE status = 'pending'"), "approvals", 1)
    busy = "work WHERE holder IS NOT NULL OR due_at <= (SELECT now FROM clock)"
    _wait_for(lambda: _count(deployment, busy), "the workers to go idle", 1)


def _click(slack: Any, started: Path, order_id: str) -> tuple[float, float]:
    """Ask in Slack, and approve the card. Return the milliseconds to the acknowledgement and to the tool."""
    cards = len(slack.messages("C02"))
    slack.mention("U01", f"buy {order_id}", channel=f"C{order_id.upper()}")
    _wait_for(lambda: cards + 1 - len(slack.messages("C02")), "a card", 0.02)
    card, mark = slack.messages("C02")[-1], started / order_id
    clicked = time.monotonic()
    delivery = slack.click("U02", card, "approve")
    if delivery.status != 200:
        sys.exit(f"A click was answered with {delivery.status}.")
    _wait_for(lambda: not (mark.exists() and mark.read_text().endswith("\n")), "the tool", 0.02)
    return delivery.seconds * 1000, (float(mark.read_text()) - clicked) * 1000


def measure(pending: int, clicks: int) -> dict[str, float]:
    with (
        tempfile.TemporaryDirectory(prefix="sayso-approvals-") as scratch,
        Postgres(fsync=True) as postgres,
        Redis() as redis,
        Slack() as slack,
    ):
        folder = Path(scratch)
        (folder / "erp.py").write_text(_CODE)
        (folder / "started").mkdir()
        with Deployment(folder, postgres, redis, config=_config(folder, None)) as deployment:
            began = time.monotonic()
            _park(deployment, pending)
            parking = time.monotonic() - began
            deployment.configure(_config(folder, slack))
            slack.events_url = f"{deployment.url}/slack/events"
            times = [_click(slack, folder / "started", f"o{n}") for n in range(_WARM_UP_CLICKS + clicks)]
            still_pending = _count(deployment, "approvals WHERE status = 'pending'")
    acks, starts = zip(*times[_WARM_UP_CLICKS:], strict=True)
    figures = {"pending": still_pending, "clicks": clicks, "parking_seconds": round(parking, 1)}
    for name, values in (("ack", acks), ("click_to_tool", starts)):
        figures[f"{name}_p50_ms"] = round(statistics.median(values), 1)
        figures[f"{name}_p99_ms"] = round(sorted(values)[math.ceil(0.99 * len(values)) - 1], 1)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pending", type=int, default=10_000, help="approvals that wait throughout")
    parser.add_argument("--clicks", type=int, default=200, help="clicks to time, at about one a second")
    options = parser.parse_args()
    if options.pending < 0 or options.clicks < 1:
        parser.error("--pending may not be negative, and --clicks must be at least 1")
    if reason := missing_binaries():
        sys.exit(reason)

    load = os.getloadavg()[0]
    figures = measure(options.pending, options.clicks)
    missed = [name for name, target in _TARGETS_MS.items() if figures[name] >= target]
    for name, value in figures.items():
        verdict = (
            f"under {_TARGETS_MS[name]}: {'MISSED' if name in missed else 'met'}"
            if name in _TARGETS_MS
            else ""
        )
        print(f"{name:24}{value:>10}  {verdict}".rstrip())
    machine = {"cores": os.cpu_count(), "python": platform.python_version(), "load_before": round(load, 2)}
    print(json.dumps({**figures, "missed": missed, **machine}))
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
