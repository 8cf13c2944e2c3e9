"""`sayso policy test`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sayso.config.loading import load_config
from sayso.hooks import screen_calls
from sayso.policy.explain import Explanation, try_call
from sayso.policy.rules import groups_in
from sayso.redaction import configure_logging
from sayso.settings import read_settings
from sayso_orchestrator.cli.policy_cases import Expectation, read_cases
from sayso_orchestrator.cli.policy_schemas import LocalSchemas, not_checked
from sayso_orchestrator.cli.terminal import show


def run_cases(path: Path) -> int:
    settings = read_settings()
    configure_logging(settings.log_level or "error")
    config = load_config(settings.config)
    cases = read_cases(path, config)
    notes: dict[str, None] = {}
    failed = 0
    with LocalSchemas(config) as schemas:
        for case in cases:
            trial = case.trial
            if trial.tool in config.tenants[trial.asker.tenant_id].tools:
                if isinstance(found := schemas.find(trial.asker.tenant_id, trial.tool), str):
                    notes[not_checked(trial.tool, found)] = None
                else:
                    trial = replace(trial, contract=found)
            if faults := list(_faults(case.expected, try_call(config, trial, screen_calls))):
                failed += 1
                show(f"{path}:{case.line}: {case.expected.name or trial.tool}: {'; '.join(faults)}")
    for note in notes:
        show(f"note: {note}")
    show(f"{len(cases) - failed} passed, {failed} failed.")
    return 1 if failed else 0


def _faults(expected: Expectation, result: Explanation) -> Iterator[str]:
    if result.outcome != expected.expect:
        rule = f"rule {result.ruling.rule}: " if result.ruling and result.ruling.rule else ""
        yield f"expected {expected.expect}, got {result.outcome} ({rule}{result.reason})"
    for key in ("rule", "hook", "approvers"):
        wanted, got = getattr(expected, key), getattr(result.ruling, key, None)
        is_met = wanted in groups_in(got) if key == "approvers" and got else wanted == got
        if key in expected.model_fields_set and not is_met:
            yield f"expected {key} {wanted or 'none'}, got {got or 'none'}"
    remarks = result.hook_results or ()
    flags = sorted(remark.hook for remark in remarks if remark.decision == "flag")
    if "flags" in expected.model_fields_set and flags != sorted(set(expected.flags)):
        yield f"expected flags {', '.join(expected.flags) or 'none'}, got {', '.join(flags) or 'none'}"
    # Otherwise a hook that cannot even load would pass every case that expects a denial.
    for remark in remarks:
        if remark.failed and remark.hook != expected.hook:
            yield f"the hook {remark.hook} failed: {remark.reason}"
