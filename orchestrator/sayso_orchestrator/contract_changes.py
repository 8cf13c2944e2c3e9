"""How a tool's contract has changed, for the operator who has to accept it."""

import difflib
import json
import re
from collections.abc import Iterator

from sayso.models.contract import Contract
from sayso.slack.blocks import visible


def difference(tool: str, pinned: Contract, offered: Contract) -> Iterator[str]:
    labels = f"{tool} (pinned, {pinned.digest[:12]})", f"{tool} (offered, {offered.digest[:12]})"
    return map(visible, difflib.unified_diff(_lines(pinned), _lines(offered), *labels, lineterm=""))


def _lines(contract: Contract) -> list[str]:
    """Indented, so that no line of the source's can pass for one of the diff's own."""
    description = contract.description.replace("\\", "\\\\").split("\n")
    schema = json.dumps(contract.parameters, indent=2, sort_keys=True, ensure_ascii=False).split("\n")
    return [
        "description:",
        *("  " + re.sub(r" \Z", r"\\x20", line) for line in description),
        "parameters:",
        *(f"  {line}" for line in schema),
    ]
