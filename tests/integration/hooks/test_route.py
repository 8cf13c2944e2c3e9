"""`POST /v1/hooks/claude-code`, sent what Claude Code sends."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.support.coding import CODING
from tests.support.outside import agent_token
from tests.support.waiting import eventually

PATH = "/v1/hooks/claude-code"
_tries = itertools.count()


class Coder:
    def __init__(self, site):
        self.site = site
        self.token = agent_token(site)

    def post(self, token=None, **body):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return self.site.deployment.http.post(PATH, headers=headers, **body)

    def send(self, event, **changes):
        """The answer's `hookSpecificOutput`, or None if it is empty."""
        response = self.post(content=json.dumps(event | changes))
        assert response.status_code == 200
        return response.json()["hookSpecificOutput"] if response.content else None

    def refusal(self, event):
        answer = self.send(event)
        assert (answer["hookEventName"], answer["permissionDecision"]) == ("PreToolUse", "deny")
        return answer["permissionDecisionReason"]

    def hold(self, duration):
        self.site.change(agents={"coder": {"hold": duration}})

    def statuses(self):
        rows = self.site.deployment.sql(
            "SELECT status FROM calls WHERE tenant = :tenant", tenant=self.site.name
        )
        return sorted(row["status"] for row in rows)


@pytest.fixture
def coder(company):
    coder = Coder(company.site(**CODING))
    coder.hold("30s")
    return coder


def use(tool, **arguments):
    return {
        "session_id": "s1",
        "cwd": "/home/ana/app",
        "hook_event_name": "PreToolUse",
        "tool_name": tool,
        "tool_input": arguments,
        "tool_use_id": f"toolu_{next(_tries)}",
    }


def test_a_read_meets_no_objection_and_its_outcome_is_recorded(coder):
    binary, missing = use("Read", file_path="a.bin"), use("Read", file_path="b.txt")
    assert coder.send(binary) is coder.send(missing) is None
    printed = "\x00\ud800" + "x" * 2**20  # more than any other route takes, and not clean
    assert coder.send(binary, hook_event_name="PostToolUse", tool_response=printed) is None
    assert coder.send(missing, hook_event_name="PostToolUseFailure", error="No such file") is None
    assert coder.send({"hook_event_name": "UserPromptSubmit", "prompt": "Hello"}) is None
    assert coder.statuses() == ["failed", "succeeded"]


def test_cursors_names_for_the_same_fields_are_understood(coder):
    event = use("Read", file_path="a") | {"hook_event_name": "preToolUse"}
    event["conversation_id"] = event.pop("session_id")
    assert coder.send(event) is coder.send(use("Read", file_path="b")) is None
    coder.send(event, hook_event_name="postToolUse", tool_output="The pump leaks.")
    query = "SELECT id, run_id FROM calls WHERE tenant = :tenant ORDER BY status"
    other, reported = coder.site.deployment.sql(query, tenant=coder.site.name)
    assert other["run_id"] == reported["run_id"]
    headers = {"Authorization": f"Bearer {coder.token}"}
    call = coder.site.deployment.http.get(f"/v1/calls/{reported['id']}", headers=headers).json()
    assert call["result"] == "The pump leaks."


def test_whatever_is_not_allowed_is_a_200_with_deny(coder):
    assert "no-removal" in coder.refusal(use("Bash", command="rm -r build"))
    assert "WebFetch" in coder.refusal(use("WebFetch", url="https://example.com"))
    assert "read_order" in coder.refusal(use("read_order", order_id="742"))
    assert "NUL" in coder.refusal(use("Read", file_path="a\x00"))
    twice = '{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_name": "Read", "tool_input": {}}'
    unreadable = [b"", b"{", b"[]", b"{}", b"\xff", b"[" * 10**5, twice, b'{"hook_event_name": "PreToolUse"}']
    for body in (*unreadable, b" " * 6 * 2**20):
        response = coder.post(content=body)
        assert response.status_code == 200
        assert response.json()["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert coder.statuses() == ["denied"]


def test_a_missing_or_wrong_token_is_401(coder):
    event = use("Read", file_path="a")
    assert coder.site.deployment.http.post(PATH, json=event).status_code == 401
    assert coder.post("wrong", content=b"{").status_code == 401
    assert coder.post(coder.site.token("operator"), json=event).status_code == 401


def test_a_retry_joins_the_open_approval_which_serves_one_try(coder):
    coder.hold("1s")
    first = use("Bash", command="make deploy", description="Deploy")
    assert "same call again" in coder.refusal(first)
    # Cursor reports a denied try as a failure. That must not close the call.
    assert coder.send(first, hook_event_name="postToolUseFailure", error="Denied") is None
    [approval] = coder.site.pending()
    assert coder.site.decide(approval).is_success
    coder.hold("30s")

    retry = use("Bash", command="make deploy", description="Try the deploy again") | {"session_id": "s2"}
    assert coder.send(retry) is None
    assert coder.refusal(use("Bash", command="make deploy"))
    assert len(coder.site.approvals()) == 1
    coder.send(retry, hook_event_name="PostToolUse", tool_response={"stdout": "Deployed"})
    assert coder.statuses() == ["succeeded"]


def test_an_approvers_edit_is_what_the_client_runs(coder):
    event = use("Bash", command="make deploy")
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(coder.send, event)
        [approval] = coder.site.pending()
        assert coder.site.decide(approval, "edit", arguments={"command": "make plan"}).is_success
    assert answer.result() == {"hookEventName": "PreToolUse", "updatedInput": {"command": "make plan"}}


def test_an_approval_is_not_spent_on_a_client_that_has_gone(coder):
    with closing(HTTPConnection("127.0.0.1", coder.site.deployment.port)) as connection:
        event = json.dumps(use("Bash", command="make deploy"))
        connection.request("POST", PATH, event, {"Authorization": f"Bearer {coder.token}"})
        [approval] = coder.site.pending()
    assert coder.site.decide(approval).is_success
    eventually(lambda: coder.statuses() == ["cleared"], "the call to be cleared")
    coder.site.wait_until_idle()
    assert coder.send(use("Bash", command="make deploy")) is None


def test_nor_is_it_spent_on_a_program_that_has_gone(coder):
    proposal = {"tool": "shell", "arguments": {"command": "make deploy"}}
    headers = {"Authorization": f"Bearer {coder.token}", "Content-Type": "application/json"}
    with closing(HTTPConnection("127.0.0.1", coder.site.deployment.port)) as connection:
        connection.request("POST", "/v1/calls", json.dumps(proposal), headers)
        [approval] = coder.site.pending()
    assert coder.site.decide(approval).is_success
    eventually(lambda: coder.statuses() == ["cleared"], "the call to be cleared")
    coder.site.wait_until_idle()
    retry = coder.site.deployment.http.post("/v1/calls", json=proposal, headers=headers).json()
    assert (retry["joined"], retry["may_run"]) == (True, True)
