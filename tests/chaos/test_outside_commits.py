"""An outside agent that retries gets one card and one effect, whichever commit a process dies at."""

import itertools

import pytest

from sayso.models import CallStatus
from sayso.web.dependencies import authenticate_agent
from sayso_orchestrator.outside import client_calls
from sayso_orchestrator.outside.proposing import Proposal, propose
from tests.support.outside import CODER, PART, agent_token

pytestmark = pytest.mark.parametrize("how", ["die before", "die after"])


def until_answered(stepwise, action, agent, *arguments):
    while (view := stepwise.as_a_process(action, stepwise.runtime, agent, *arguments)) is None:
        pass
    return view


def each_commit(stepwise, how):
    """Yield an agent and a number, for as long as the mishap still finds its commit."""
    stepwise.site.change(**CODER)
    for commit in itertools.count(0):
        stepwise.begin_afresh()
        agent = authenticate_agent(stepwise.runtime, agent_token(stepwise.site))
        if commit:
            stepwise.strike(commit, how)
        yield agent, str(commit)
        if not stepwise.has_struck:
            break
    stepwise.spare()
    assert commit > 5


def test_a_purchase_is_made_at_most_once(stepwise, how):
    describe_the_source(stepwise)
    for agent, order in each_commit(stepwise, how):
        arguments = PART | {"order_id": order}
        first = until_answered(stepwise, propose, agent, Proposal("order_part", arguments, "first"))
        stepwise.finish()
        retry = until_answered(stepwise, propose, agent, Proposal("order_part", arguments, "second"))
        _, (call,) = stepwise.read(first.run_id)
        assert (retry.id, retry.status) == (call.id, call.status)
        assert not call.status.is_open
        assert len(stepwise.purchases(order)) == (call.status is CallStatus.SUCCEEDED)
        assert len(stepwise.sql("SELECT 1 FROM approvals WHERE run_id = :id", id=call.run_id)) == 1


def test_an_approved_command_is_given_to_one_attempt(stepwise, how):
    for agent, number in each_commit(stepwise, how):
        proposal = Proposal("shell", {"command": f"deploy {number}"})
        call = until_answered(stepwise, propose, agent, proposal)
        stepwise.finish()
        taken = [until_answered(stepwise, client_calls.take, agent, call.id, attempt) for attempt in "aba"]
        assert [view.may_run for view in taken] == [True, False, True]
        until_answered(stepwise, client_calls.report, agent, call.id, "done")
        _, (stored,) = stepwise.read(call.run_id)
        assert (stored.status, stored.attempts) == (CallStatus.SUCCEEDED, 1)


def describe_the_source(stepwise):
    """A proposal would wait for a worker to do this, and here the test is the only worker."""
    stepwise.ask()
    stepwise.finish()
