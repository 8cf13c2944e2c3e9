"""Slack's messages are drawn and begun inside other commits, which must not suffer for it."""

from sayso.models import StopReason, Task
from sayso_approvals.slack import cards


def buy(stepwise):
    stepwise.begin_afresh()
    before = len(stepwise.commits)
    order, run_id, thread = stepwise.ask()
    stepwise.finish()
    assert stepwise.check_the_end(order, run_id, thread).stop_reason is StopReason.ACCEPTED
    return len(stepwise.commits) - before


def test_a_read_and_an_approved_purchase_take_few_commits(stepwise):
    stepwise.hand_over(True)
    buy(stepwise)  # the first run alone has the tools described
    assert buy(stepwise) <= 23


def test_a_card_that_cannot_be_drawn_does_not_undo_the_commit_of_a_write(stepwise, monkeypatch):
    stepwise.hand_over(True)
    order, run_id, thread = stepwise.ask()
    stepwise.work_until_idle()
    stepwise.vote("approve")
    (call,) = [job for job in stepwise.due() if job.task is Task.CALL]
    with monkeypatch.context() as patch:
        patch.setattr(cards, "draw", lambda *_: 1 / 0)
        stepwise.perform(call)
    assert stepwise.sql("SELECT status FROM calls WHERE id = :id", id=call.subject) == [
        {"status": "succeeded"}
    ]
    stepwise.finish()
    assert stepwise.check_the_end(order, run_id, thread).stop_reason is StopReason.ACCEPTED
    assert any(
        "It was carried out." in message.all_text for message in stepwise.slack.messages("C01", thread)
    )
