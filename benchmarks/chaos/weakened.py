"""`sayso`, with the safeguard that `WITHOUT` names taken out. It shows that the benchmark can fail."""

import os
from unittest.mock import patch

from sayso_orchestrator.cli import main
from sayso_workers.writes import send_write


def _without_the_unknown_state() -> None:
    """A write that may have happened is sent again, as a queue with retries would do."""
    for way_out in ("settle_or_resend", "leave_to_operator"):
        patch(f"sayso_workers.reconcile.{way_out}", send_write).start()


def _without_joining() -> None:
    """An outside agent's retry is a new call, as it is to a plain gateway."""
    patch("sayso_orchestrator.outside.proposing._Request._precedents", lambda *_: []).start()


SAFEGUARDS = {"unknown-state": _without_the_unknown_state, "joining": _without_joining}

if __name__ == "__main__":
    SAFEGUARDS[os.environ["WITHOUT"]]()
    main()
