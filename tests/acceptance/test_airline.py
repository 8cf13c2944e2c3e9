"""Recorded GPT-4o conversations, replayed over HTTP. Run with -s to see the counts."""

import json
from collections import Counter

from tests.acceptance.airline import WRITES, Replay, load_conversations


def test_recorded_conversations_replay_as_they_happened(company, model):
    conversations = load_conversations()
    assert len(conversations) == 100
    if not company.deployment.postgres:
        # The same code runs on both set-ups, and a second full replay would add most of a minute.
        conversations = conversations[::10]
    Replay(company, model, conversations).play()
    print(_counts(conversations))  # noqa: T201 - shown with -s

    for conversation in conversations:
        for number, turn in enumerate(conversation.turns):
            where = f"{conversation.person}, turn {number + 1}"
            # Only a model that was failing anyway, and going round in circles, may be stopped.
            is_stopped = not conversation.solved and _repeats_itself(turn)
            assert turn.run["stop_reason"] == ("loop_detected" if is_stopped else "accepted"), where
            made = turn.calls[: len(turn.run["calls"])] if is_stopped else turn.calls
            assert turn.executed == [[tool, arguments] for tool, arguments, _ in made], where
            assert turn.approved == [call for call in turn.executed if call[0] in WRITES], where

            last, earlier = turn.requests[-1], conversation.turns[:number]
            *questions, question = last.user_texts
            if earlier and earlier[-1].run["reply_thread"]:  # the agent had asked something
                findings, _, question = question.partition("\n\n")
                assert findings.startswith("You asked this person something."), where
            assert [*questions, question] == [each.question for each in [*earlier, turn]], where
            assert last.assistant_texts[:number] == [each.run["answer"] for each in earlier], where
            seen = made[:-1] if is_stopped else made
            for (tool, arguments, result), shown in zip(seen, last.answered_calls, strict=True):
                assert (shown[0], json.loads(shown[1])) == (tool, arguments), where
                assert f">\n{result}\n</untrusted-data" in shown[2], where
            assert is_stopped or turn.run["answer"] == turn.answer.strip(), where


def _repeats_itself(turn):
    return any(turn.calls.count(call) >= 3 for call in turn.calls)


def _counts(conversations):
    turns = [(each.solved, turn) for each in conversations for turn in each.turns]
    return {
        "conversations": len(conversations),
        "solved": sum(each.solved for each in conversations),
        "turns": len(turns),
        "calls": Counter(call["status"] for _, turn in turns for call in turn.run["calls"]),
        "approvals": sum(len(turn.approved) for _, turn in turns),
        "solved turns": Counter(turn.run["stop_reason"] for solved, turn in turns if solved),
        "unsolved turns": Counter(turn.run["stop_reason"] for solved, turn in turns if not solved),
    }
