"""`sayso policy suggest`. The diff goes to standard output, and the reasons to standard error."""

import codecs
import difflib
import io
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from sayso.config.loading import load_config
from sayso.config.yamlfile import read_text
from sayso.errors import BadInput
from sayso.settings import read_settings
from sayso_approvals.fatigue.incidents import approvals_reported
from sayso_orchestrator.backtest.suggestions import Adviser, Sample
from sayso_orchestrator.cli.policy_replay import reading_history
from sayso_orchestrator.cli.session import choose
from sayso_orchestrator.cli.terminal import remark, show


def suggest(tenant_id: str | None, since: str, min_sample: int) -> None:
    settings = read_settings()
    path = settings.config
    tenant_id = choose("tenant", tenant_id, load_config(path).tenants)
    text, original = read_text(path), path.read_bytes()
    if _encoded_like(original, text) != original:
        raise BadInput(f"A diff needs {path} to be UTF-8, with one kind of line end. Save it so.")
    with reading_history(settings, tenant_id, since) as (tx, period):
        adviser = Adviser(tx, period, path, text, approvals_reported(tx))
        adviser.advise(min_sample)
    for line in _reasons(adviser):
        remark(line)
    if not adviser.offered:
        remark(f"There is nothing to suggest for {tenant_id} from the last {since}.")
        return
    real = path.resolve()
    remark(
        f"Nothing was changed. Review the diff, then give it to `git apply` or `patch -p1` in {real.parent}."
    )
    diff = b"".join(_diff(real, original, _encoded_like(original, adviser.text)))
    if sys.stdout.isatty():
        show(diff.decode(errors="replace"))
    else:
        sys.stdout.buffer.write(diff)


def _reasons(adviser: Adviser) -> Iterator[str]:
    for each in adviser.offered:
        yield f"{each.rule.name}: {_about(each.sample)}. It would have saved {each.saved} asks."
        for name in sorted(each.sample.asking_rules):
            yield f"  It narrows the rule {name}, since an allow never beats an ask."
        if each.free:
            yield f"  It puts no bound on {json.dumps(each.free)[1:-1]}."
    for sample, why in adviser.withheld:
        yield f"Not offered: {_about(sample)}, but {why}."
    for cause, number in adviser.left_out.items():
        yield f"Left out: {number} approved, but {cause}."


def _about(sample: Sample) -> str:
    roles = " and ".join(sample.roles) or "people with no role"
    return f"{sample.tool} for {roles}, {len(sample.arguments)} approved unedited"


def _encoded_like(original: bytes, text: str) -> bytes:
    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    return mark + text.replace("\n", "\r\n" if b"\r\n" in original else "\n").encode()


def _diff(path: Path, old: bytes, new: bytes) -> Iterator[bytes]:
    # The tab tells `patch` where a name with spaces ends.
    before, after = (os.fsencode(f"{side}/{path.name}\t") for side in "ab")
    lines = (io.BytesIO(each).readlines() for each in (old, new))
    for line in difflib.diff_bytes(difflib.unified_diff, next(lines), next(lines), before, after):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
