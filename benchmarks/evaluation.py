"""Times `sayso eval --example maintenance`, from start to exit: 20 cases, 2 designs and 5 scripted trials.

python -m benchmarks.evaluation
"""

import json
import os
import platform
import sys
import tempfile
import time

from tests.support.launching import clean_environment, run_sayso

TARGET_SECONDS = 30
SIZE = {"cases": 20, "designs": 2, "trials": 200}


def main() -> None:
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory(prefix="sayso-evaluation-") as folder:
        began = time.monotonic()
        ended = run_sayso("eval", "--example", "maintenance", "--json", env=clean_environment(), cwd=folder)
        seconds = time.monotonic() - began
    if ended.returncode:
        sys.exit(f"The evaluation exited with {ended.returncode}.\n{ended.stderr}")
    report = json.loads(ended.stdout)
    size = {"cases": report["cases"], "designs": len(report["designs"]), "trials": len(report["trials"])}
    broken = sum(trial["stop_reason"] in ("crashed", "timed_out") for trial in report["trials"])
    if size != SIZE or broken:
        sys.exit(f"This is not the evaluation to be timed: it has {size}, and {broken} trial(s) broke down.")

    met = seconds < TARGET_SECONDS
    print(f"{size['trials']} trials took {seconds:.1f} s. The target is under {TARGET_SECONDS}.")
    figures = {
        "steps": sum(trial["steps"] for trial in report["trials"]),
        "tool_calls": sum(len(trial["calls"]) for trial in report["trials"]),
        "seconds": round(seconds, 1),
        "target_seconds": TARGET_SECONDS,
        "met": met,
    }
    machine = {"load_before": round(load, 2), "cores": os.cpu_count(), "python": platform.python_version()}
    print(json.dumps({"benchmark": "evaluation", **size, **figures, **machine}))
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
