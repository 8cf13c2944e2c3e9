"""Whether anything is lost or done twice under faults: `python -m benchmarks.chaos --runs N --seed S`."""

import argparse
import json
import math
import os
import statistics
import sys
import time
from functools import partial

from benchmarks.chaos import verdict
from benchmarks.chaos.trial import Result, conduct
from benchmarks.chaos.weakened import SAFEGUARDS
from tests.support import launching
from tests.support.servers import THROUGH_POOLER, missing_binaries

_RUNS_TO_A_FAULT = 20
_KINDS_OF_FAULT = 23
_SECONDS_BEYOND_THE_LEASE = 3
_SECONDS_AFTER_A_FAILOVER = 30
_POOLER_RETRY_SECONDS = 15  # PgBouncer's `server_login_retry`, for which it lets nobody through
_MOST_SHOWN = 10


def _seconds_allowed(fault: str, lease: float) -> float:
    usual = lease + _SECONDS_BEYOND_THE_LEASE
    if THROUGH_POOLER and fault == "PostgreSQL crashed":
        return usual + _POOLER_RETRY_SECONDS
    return max(usual, _SECONDS_AFTER_A_FAILOVER) if fault.endswith("failed over") else usual


def _show(result: Result, lease: float) -> None:
    print(f"\n{'Fault':36}{'Times':>6}  Resumed after: median, longest")
    for name, times in sorted(result.faults.items()):
        waits, allowed = result.resumed_after.get(name), _seconds_allowed(name, lease)
        resumed = f"  {statistics.median(waits):.1f} s, {max(waits):.1f} s" if waits else ""
        late = sum(wait > allowed for wait in waits or ())
        print(f"{name:36}{times:>6}{resumed}{f'  ({late} past {allowed:g} s: MISSED)' if late else ''}")
    print()
    for name, number in [*result.tallies.items(), *verdict.endings(result.evidence).most_common()]:
        print(f"{name:36}{number:>6}")
    damage = result.audit_findings
    print(f"\nThe audit trail {'DOES NOT VERIFY' if damage else 'verifies'}.", *damage, sep="\n")
    print(f"Sayso logged {len(result.crashes)} unexpected errors.", *result.crashes[:_MOST_SHOWN], sep="\n")
    for example in verdict.examples(result.evidence):
        print(example)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--faults", type=int, help=f"by default one to {_RUNS_TO_A_FAULT} runs, and every kind"
    )
    parser.add_argument("--lease", type=float, default=3, help="in seconds")
    parser.add_argument("--minutes", type=float, default=math.inf, help="ask no more after this long")
    parser.add_argument("--without", choices=SAFEGUARDS, help="a safeguard to take out, to see this fail")
    parser.add_argument("--only", default="", help="a pattern for the names of the faults to use")
    options = parser.parse_args()
    faults = (
        max(options.runs // _RUNS_TO_A_FAULT, _KINDS_OF_FAULT) if options.faults is None else options.faults
    )
    if options.runs < 1 or faults < 1 or not 0.5 <= options.lease <= 30:
        parser.error("--runs and --faults must be at least 1, and --lease from 0.5 to 30")
    if reason := missing_binaries():
        sys.exit(reason)

    launching.may_fork = True  # or most of the time would go on the imports of restarted processes
    began = time.monotonic()
    tell = partial(print, file=sys.stderr)
    result = conduct(
        options.runs,
        faults,
        options.seed,
        options.lease,
        options.without,
        options.minutes,
        tell,
        options.only,
    )
    _show(result, options.lease)
    seconds, load = time.monotonic() - began, os.getloadavg()[1]
    print(f"It took {seconds:.0f} s, on {os.cpu_count()} cores at a load average of {load:.1f}.")
    counts = verdict.count(result.evidence)
    print(json.dumps({"runs": len(result.evidence), "faults": result.faults.total(), **counts}))
    is_slow = any(
        max(waits) > _seconds_allowed(name, options.lease) for name, waits in result.resumed_after.items()
    )
    sys.exit(1 if any(counts.values()) or is_slow or result.audit_findings else 0)


if __name__ == "__main__":
    main()
