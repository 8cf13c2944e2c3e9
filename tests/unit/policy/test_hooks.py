from pathlib import Path

import pytest

from sayso import HookContext, hooks
from sayso.config.model import Config
from sayso.usercode import load_module
from tests.support.waiting import eventually

SAMPLES = Path(__file__).with_name("sample_hooks.py")


def hook(function, **more):
    return {"name": function, "on": "call", "python": f"{SAMPLES}:{function}", **more}


def consult(*configured, tenant_id="a", arguments=None, **limits):
    site = {"tools": {"trade": {"source": "desk", "effect": "purchase"}}}
    config = Config.model_validate(
        {"version": 1, "hooks": configured, "limits": limits, "tenants": {tenant_id: site}}
    )
    context = HookContext(
        on="call",
        tenant=tenant_id,
        person="ana",
        roles=frozenset(),
        agent="trader",
        run_id="run_1",
        question="",
        tool="trade",
        arguments=arguments or {"amount": 0, "part_id": "P-1"},
    )
    return hooks.consult(config, [context])[0]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("raises", "raised ValueError"),
        ("exits", "raised SystemExit"),
        ("hangs_async", "within 500ms"),
        ("allows", "returned a bool"),
        ("gives_no_reason", "reason is empty"),
        ("takes_nothing", "raised TypeError"),
        ("absent", "cannot be loaded"),
    ],
)
def test_a_hook_that_goes_wrong_denies_and_quotes_nothing(function, cause):
    (hook_result,) = consult(hook(function, timeout="500ms"))
    assert (hook_result.decision, hook_result.failed) == ("deny", True)
    assert cause in hook_result.reason
    assert "hunter2" not in hook_result.reason


def test_a_hook_cannot_change_what_the_tool_or_another_hook_gets():
    arguments = {"amount": 0, "part_id": "P-1"}
    (hook_result,) = consult(hook("meddles"), hook("zero_amount"), arguments=arguments)
    assert (hook_result.decision, arguments["amount"]) == ("flag", 0)


def test_a_hook_sees_only_the_calls_that_it_covers():
    assert consult(hook("raises", effect="read"), hook("raises", tool="quote")) == []
    assert consult(hook("raises", effect="purchase", tool="trade"))


def test_a_late_hook_gains_no_time_from_a_slower_one():
    (hook_result,) = consult(hook("dawdles", name="patient"), hook("dawdles", timeout="50ms"))
    assert (hook_result.hook, hook_result.failed) == ("dawdles", True)


def test_abandoned_hooks_use_up_only_their_own_tenants_places_and_only_until_they_return():
    def healthy(tenant_id):
        return consult(hook("meddles", timeout="300ms"), tenant_id=tenant_id, running_hooks=1)

    assert "within" in consult(hook("hangs", timeout="50ms"), tenant_id="stuck", running_hooks=1)[0].reason
    assert "limits.running_hooks" in healthy("stuck")[0].reason
    assert healthy("other") == []
    load_module(str(SAMPLES), SAMPLES.parent, "stuck").release.set()
    eventually(lambda: healthy("stuck") == [], "the place to be free")
