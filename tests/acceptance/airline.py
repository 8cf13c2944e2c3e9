"""Replays tau-bench's recorded airline conversations through a running product."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from tests.fakes.providers import call, say
from tests.support.shared_data import data_file
from tests.support.waiting import eventually

READS = (
    "get_user_details",
    "get_reservation_details",
    "list_all_airports",
    "search_direct_flight",
    "search_onestop_flight",
    "calculate",
    "think",
    "transfer_to_human_agents",
)
WRITES = {
    "book_reservation": "purchase",
    "cancel_reservation": "delete",
    "send_certificate": "send",
    "update_reservation_flights": "write",
    "update_reservation_baggages": "write",
    "update_reservation_passengers": "write",
}
_CLOSING_WORDS = "That is done."
_AT_ONCE = 10


@dataclass
class Turn:
    question: str
    replies: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    """Each is a tool, its arguments and its result."""
    answer: str = _CLOSING_WORDS
    # What happened in the replay.
    run: dict | None = None
    requests: list = field(default_factory=list)
    approved: list = field(default_factory=list)
    executed: list = field(default_factory=list)


@dataclass
class Conversation:
    person: str
    solved: bool
    turns: list[Turn]


def load_conversations():
    lines = data_file("airline-conversations.jsonl").read_text(encoding="utf-8").splitlines()
    return [
        Conversation(f"customer-{number}", record["reward"] == 1, _turns(record["messages"]))
        for number, record in enumerate(map(json.loads, lines), start=1)
    ]


def _turns(messages):
    turns = []
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if message["role"] == "user" and following:
            turns.append(Turn(message["content"]))
        elif message.get("tool_calls"):
            (proposed,) = message["tool_calls"]
            tool, arguments = proposed["function"]["name"], proposed["function"]["arguments"]
            turns[-1].replies.append(call(tool, arguments, proposed["id"], text=message["content"] or ""))
            turns[-1].calls.append([tool, json.loads(arguments), following["content"]])
        elif message["role"] == "assistant":
            turns[-1].answer = message["content"]
    return turns


class Replay:
    """Each conversation has its own person, which is how the model and the tools tell them apart."""

    def __init__(self, company, model, conversations):
        self._conversations = conversations
        self._current = {}
        self._site = company.site()
        self._folder = self._site.erp.folder
        tools = dict.fromkeys(READS, "read") | WRITES
        source = {"python": str(Path(__file__).with_name("airline_tools.py"))}
        budget = {"max_steps": 30, "deadline": "2m", "max_cost": 5}
        self._site.config = {
            "people": {each.person: {} for each in conversations} | {"buyer": {"roles": ["purchasing"]}},
            "sources": {"airline": source | {"settings": {"folder": str(self._folder)}}},
            "tools": {tool: {"source": "airline", "effect": effect} for tool, effect in tools.items()},
            "agents": {"airline": {"model": "main", "tools": list(tools), "budget": budget}},
            "approvers": {"default": {"role": "purchasing"}},
        }
        company.publish()
        model.respond = self._respond

    def play(self):
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(self._converse, self._conversations))

    def _converse(self, conversation):
        person = conversation.person
        for turn in conversation.turns:
            self._current[person] = turn
            (self._folder / f"{person}.json").write_text(json.dumps(turn.calls))
            turn.run = self._site.start(turn.question, person, thread="support")
            eventually(lambda turn=turn: self._is_over(person, turn), f"{person}'s turn", timeout=120)
            if (log := self._folder / f"{turn.run['id']}.jsonl").exists():
                turn.executed = [json.loads(line) for line in log.read_text().splitlines()]

    def _is_over(self, person, turn):
        time.sleep(0.15)  # quicker polling would take the cores from the workers
        turn.run = self._site.get(f"/v1/runs/{turn.run['id']}", person)
        if turn.run["status"] == "waiting":
            for approval in self._site.get("/v1/approvals", person, status="pending")["items"]:
                assert self._site.decide(approval).status_code == 200
                turn.approved.append([approval["tool"], approval["arguments"]])
        return turn.run["status"] == "finished"

    def _respond(self, request):
        turn = self._current[re.search(r"You are answering (customer-\d+)", request.text)[1]]
        turn.requests.append(request)
        return [*turn.replies, say(turn.answer)][len(request.tool_results)]
