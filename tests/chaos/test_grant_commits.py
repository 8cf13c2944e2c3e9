"""A grant's count stays exact, whichever commit of a granted call a worker dies at."""

import itertools

import pytest

from sayso_approvals.service import Decision, decide


@pytest.mark.parametrize("stepwise", ["distributed"], indirect=True)
def test_each_granted_call_spends_one_use(stepwise):
    site, runtime = stepwise.site, stepwise.runtime
    site.change(approvers={"default": {"max_grant": "30d"}}, tools={"order_part": {"may_vary": "order_id"}})
    stepwise.hand_over(True)
    stepwise.ask()
    stepwise.work_until_idle()
    (approval,) = stepwise.sql("SELECT id, digest FROM approvals")
    decision = Decision(verdict="approve", digest=approval["digest"], grant={"for": "30d", "times": 1000})
    decide(runtime, runtime.actor(site.name, "buyer"), approval["id"], decision, "api")
    stepwise.finish()
    for commit in itertools.count(1):
        stepwise.begin_afresh()
        stepwise.strike(commit, "die before")
        order, _, _ = stepwise.ask()
        stepwise.finish()
        granted = stepwise.sql("SELECT id FROM calls WHERE grant_id IS NOT NULL")
        assert stepwise.sql("SELECT used FROM grants") == [{"used": len(granted)}]
        assert len(granted) >= commit
        assert len(stepwise.purchases(order)) == 1
        if not stepwise.has_struck:
            break
    stepwise.spare()
    assert commit > 5
