"""`sayso policy replay` and `sayso policy suggest`, which both judge past calls again."""

import codecs
import difflib
import io
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from sayso.config.loading import load_config
from sayso.config.values import milliseconds
from sayso.config.yamlfile import read_text
from sayso.db import Transaction
from sayso.errors import BadInput, SetupError
from sayso.jsondata import JsonObject
from sayso.settings import read_settings
from sayso_approvals.incidents import approvals_reported
from sayso_orchestrator.backtest.replay import PolicyOutcome, ReplayPeriod, Skipped, replay
from sayso_orchestrator.backtest.suggestions import Adviser, Sample
from sayso_orchestrator.cli.options import AsJson, TenantOption
from sayso_orchestrator.cli.session import (
    choose,
    duration_of,
    has_database,
    reading_ledger,
    settings_with_logging,
)
from sayso_orchestrator.cli.terminal import notify, show

Since = Annotated[str, typer.Option(help="How far back to look.")]

_FIGURES = {
    "judged": "calls judged",
    "changed": "would change",
    "asks_saved": "asks saved, now allowed",
    "asks_added": "asks added",
    "asks_moved": "asks for another group",
    "newly_refused": "newly refused",
    "newly_allowed": "denied then, now allowed",
    "intent_unchecked": "now allowed, but may still ask: never checked against their intent",
    Skipped.ERASED: "not judged: their content has been erased or archived",
    Skipped.ASKER_GONE: "not judged: the asker is not in this configuration",
    Skipped.NEVER_REACHED_RULES: "not judged: they never reached the rules",
}
_NOT_RERUN = [
    "Hooks are not run again. What one said then stands, if the candidate has a hook of that name.",
    "Provenance is not traced again. A doubt from then stands, whatever the candidate's `args`, "
    "`trusted`, `known` or `provenance`.",
    "Planners are not run again, though another verdict might have led to other calls.",
]


@contextmanager
def reading_history(tenant_id: str, since: str) -> Iterator[tuple[Transaction, ReplayPeriod]]:
    settings = settings_with_logging("error")
    length = milliseconds(duration_of("--since", since))
    if not has_database(settings):
        raise SetupError(f"There is no database in {settings.data_dir}, so there are no past calls.")
    with reading_ledger(settings, tenant_id) as tx:
        now = tx.now()
        yield tx, ReplayPeriod(now - length, now)


def show_changes(
    candidate: Annotated[Path, typer.Argument(metavar="CANDIDATE", help="A whole configuration file.")],
    tenant_id: TenantOption = None,
    since: Since = "30d",
    as_json: AsJson = False,
) -> None:
    """Show each past decision that another configuration would change.

    Nothing is stored. See docs/reference/policy.md#past-calls.
    """
    config = load_config(candidate)
    tenant_id = choose("tenant", tenant_id, config.tenants)
    figures: Counter[str] = Counter()
    changes = []
    with reading_history(tenant_id, since) as (tx, period):
        for past, (judged,) in replay(tx, period, config):
            if isinstance(judged, Skipped):
                figures[judged] += 1
                continue
            figures["judged"] += 1
            if past.recorded and judged.outcome.differs_from(past.recorded):
                figures.update(["changed", _kind_of_change(past.recorded, judged.outcome)])
                figures["intent_unchecked"] += judged.intent_unchecked
                change = {
                    "call": past.call.id,
                    "run": past.call.run_id,
                    "at": datetime.fromtimestamp(past.call.created_at // 1000, UTC).isoformat(),
                    "person": past.person,
                    "tool": past.call.tool,
                    "arguments": past.arguments,
                    "was": asdict(past.recorded),
                    "would_be": asdict(judged.outcome) | {"reason": judged.reason},
                    "approval": past.approval and past.approval.status,
                    "edited": bool(past.edits),
                    "intent_unchecked": judged.intent_unchecked,
                }
                if as_json:
                    changes.append(change)
                else:
                    show(_in_words(change))
    if as_json:
        summary = {name: figures[name] for name in _FIGURES}
        report = {"tenant": tenant_id, "changes": changes, "summary": summary, "not_rerun": _NOT_RERUN}
        show(json.dumps(report, indent=2))
    else:
        lines = [f"{figures[name]:>7}  {words}" for name, words in _FIGURES.items()]
        show("\n".join([f"{tenant_id}, in the last {since}:", *lines, "", *_NOT_RERUN]))


def _kind_of_change(was: PolicyOutcome, now: PolicyOutcome) -> str:
    if now.verdict == "ask":
        return "asks_moved" if was.verdict == "ask" else "asks_added"
    if now.verdict == "allow":
        return "asks_saved" if was.verdict == "ask" else "newly_allowed"
    return "newly_refused"


def _verdict(outcome: JsonObject) -> str:
    rule = outcome["rule"] and f"(rule {outcome['rule']})"
    return " ".join(filter(None, (outcome["verdict"], outcome["approvers"], rule)))


def _in_words(change: JsonObject) -> str:
    was, now = _verdict(change["was"]), _verdict(change["would_be"])
    now += " if it fits its intent" * change["intent_unchecked"]
    fate = f", {'edited and ' * change['edited']}{change['approval']}" if change["approval"] else ""
    return (
        f"{change['at']}  {change['call']}  {change['tool']}, asked by {change['person']}\n"
        f"  {json.dumps(change['arguments'], ensure_ascii=False)}\n"
        f"  {was}{fate} -> {now}: {change['would_be']['reason']}\n"
    )


# The diff goes to standard output, and its reasons to standard error.
def suggest(
    tenant_id: TenantOption = None,
    since: Since = "30d",
    min_sample: Annotated[
        int, typer.Option(min=1, help="The fewest approvals on which to base a rule.")
    ] = 20,
) -> None:
    """Suggest allow rules for requests that were always approved.

    The command prints a diff, and never changes the file. See docs/reference/policy.md#suggested-rules.
    """
    path = read_settings().config
    tenant_id = choose("tenant", tenant_id, load_config(path).tenants)
    text, original = read_text(path), path.read_bytes()
    if _encoded_like(original, text) != original:
        raise BadInput(f"A diff needs {path} to be UTF-8, with one kind of line end. Save it so.")
    with reading_history(tenant_id, since) as (tx, period):
        adviser = Adviser(tx, period, path, text, approvals_reported(tx))
        adviser.advise(min_sample)
    for line in _reasons(adviser):
        notify(line)
    if not adviser.offered:
        notify(f"There is nothing to suggest for {tenant_id} from the last {since}.")
        return
    real = path.resolve()
    notify(
        f"Nothing was changed. Review the diff, then give it to `git apply` or `patch -p1` in {real.parent}."
    )
    diff = b"".join(_diff(real, original, _encoded_like(original, adviser.text)))
    if sys.stdout.isatty():
        show(diff.decode(errors="replace"))
    else:
        sys.stdout.buffer.write(diff)


def _reasons(adviser: Adviser) -> Iterator[str]:
    for offer in adviser.offered:
        yield f"{offer.rule.name}: {_about(offer.sample)}. It would have saved {offer.saved} asks."
        if offer.caveat:
            yield f"  {offer.caveat}"
        for name in sorted(offer.sample.asking_rules):
            yield f"  It narrows the rule {name}, since an allow never beats an ask."
        if offer.free:
            yield f"  It puts no bound on {json.dumps(offer.free)[1:-1]}."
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
    lines = (io.BytesIO(version).readlines() for version in (old, new))
    for line in difflib.diff_bytes(difflib.unified_diff, next(lines), next(lines), before, after):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
