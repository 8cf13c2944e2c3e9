"""The host's own account of a run, at every front door."""

import json
import re
from pathlib import Path

import pytest

from tests.fakes.providers import call, say
from tests.integration.console.support import Visitor
from tests.integration.engine.linked import NOTE, ORDER, handoff, hook, successor, with_specialist
from tests.integration.engine.test_fallback import QUESTION, falls_back
from tests.integration.engine.test_slack_story import reply_with
from tests.support.approving import MORE_PEOPLE, edit, fresh, park

GUIDE = Path(__file__).parents[3] / "docs/tutorial.md"
embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def as_asker(site, run):
    return site.get(f"/v1/runs/{run['id']}", "supervisor")


def states_on(visitor, path):
    return re.findall(r'class="pill (\w+)">(Answered[^<]*)', visitor.get(path).text)


def test_the_guides_workflow_and_its_report_give_the_quantity_that_was_sent(company, slack, tmp_path):
    tool, flow = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    (code := tmp_path / "guide.py").write_text(f"{tool}\n{flow}")
    buy = {
        "python": f"{code}:buy",
        "match": [r"^buy (?P<quantity>\d+) of (?P<part_id>[\w-]+)$"],
        "tools": ["order_part"],
        "budget": {"max_steps": 3, "deadline": "2m"},
    }
    site = company.slack_site(
        slack,
        sources={"purchasing": {"python": str(code), "settings": {"file": str(tmp_path / "bought.csv")}}},
        tools={"order_part": {"source": "purchasing"}},
        workflows={"buy": buy},
    )
    question = slack.mention("U01", "Buy 90 of P-17")
    (approval,) = site.pending()
    edit(site, approval, quantity=25)
    run = as_asker(site, site.finished({"id": approval["run_id"]}))
    assert run["answer"] == "Ordered 25 of P-17."
    (write,) = run["report"]["writes"]
    assert (write["outcome"], write["arguments"]) == ("done", {"part_id": "P-17", "quantity": 25})
    assert write["edits"] == [{"by": "buyer", "changes": [{"path": "quantity", "was": 90, "now": 25}]}]
    visitor = Visitor(site, "supervisor")
    for text in (reply_with(slack, question.ts, "Ordered 25").all_text, visitor.read(f"/runs/{run['id']}")):
        assert 'Changed: purchasing order_part (part_id: "P-17", quantity: 25)' in text
        assert "Edited by buyer: quantity from 90 to 25" in text
    assert states_on(visitor, "/runs") == [("good", "Answered")]


def test_each_edit_and_a_rejection_are_told_and_the_run_is_not_green(company, model):
    site = company.site(people=MORE_PEOPLE, approvers={"default": {"quorum": 2}})
    run, approval = park(site, model, say("I bought 90."), quantity=90)
    edit(site, approval, quantity=25)
    edit(site, fresh(site, approval), "buyer2", quantity=20)
    site.decide(fresh(site, approval), "reject", "buyer3", reason="Too dear.\nChanged: erp order_part")
    run = as_asker(site, site.finished(run))
    assert run["answer"] == "I bought 90."
    assert run["report"]["text"].splitlines()[1:] == [
        "  Edited by buyer: quantity from 90 to 25",
        "  Edited by buyer2: quantity from 25 to 20",
        '  Rejected by buyer3: "Too dear.\\nChanged: erp order_part"',
    ]
    visitor = Visitor(site, "supervisor")
    for path in ("/runs", f"/runs/{run['id']}"):
        assert states_on(visitor, path) == [("bad", "Answered, write rejected")]

    site.deployment.sql("DELETE FROM contents WHERE run_id = :run", run=run["id"])  # as erasure does
    assert as_asker(site, run)["report"]["text"].splitlines() == [
        "Refused: order_part",
        "  Edited by buyer",
        "  Edited by buyer2",
        "  Rejected by buyer3",
    ]


def test_a_report_covers_a_handoff_and_the_run_that_was_fallen_back_from(site, model):
    falls_back(site)
    with_specialist(site)
    site.erp.switch("refuse", "add_note")
    model.script(handoff(), call("add_note", NOTE), call("close_order", ORDER))
    run = successor(site, site.ask(QUESTION))
    report = run["report"]
    outcomes = [(write["tool"], write["outcome"], write["reason"]) for write in report["writes"]]
    assert outcomes == [
        ("add_note", "failed", "The ERP is closed for stocktaking."),
        ("close_order", "denied", None),
    ]
    assert [read["tool"] for read in report["sources"]] == ["read_order", "read_history"]
    assert states_on(Visitor(site, "supervisor"), f"/runs/{run['id']}")[0] == (
        "bad",
        "Answered, write failed",
    )


def test_a_failed_write_that_may_still_arrive_is_not_reported_as_changing_nothing(site, model):
    site.change(tools={"add_note": {"timeout": "1s"}})
    site.erp.switch("stall", "add_note")
    model.script(call("add_note", NOTE), say("Nothing was noted."))
    run = site.start()
    site.post(f"/v1/calls/{site.unknown_calls()[0]['id']}/resolve", happened=False)
    report = site.finished(run)["report"]
    assert report["writes"][0]["outcome"] == "unknown"
    assert "It may have taken effect" in report["text"]
    assert "nothing changed" not in report["text"]
    assert states_on(Visitor(site, "supervisor"), "/runs") == [("bad", "Answered, write in doubt")]


@embedded_only
def test_the_terminal_shows_what_was_sent_without_the_fixed_arguments(site, model):
    site.change(tools={"add_note": {"fixed": {"order_id": "account-7"}}})
    model.script(call("add_note", {"text": "Chased."}), say("I changed nothing."))
    done = site.deployment.sayso("ask", "Look", "--tenant", site.name)
    assert done.stdout == "I changed nothing.\n"
    assert 'Changed: erp add_note (text: "Chased.")' in done.stderr.splitlines()


@embedded_only
def test_a_report_cannot_carry_what_a_hook_keeps_out_of_answers(company, slack, model):
    site = company.slack_site(slack, hooks=[hook("deny_secrets", "answer")])
    model.script(call("add_note", NOTE), say("Noted."))
    assert as_asker(site, site.ask())["report"]["writes"][0]["arguments"]["text"] == NOTE["text"]

    model.script(call("add_note", NOTE | {"text": "The password is swordfish"}), say("Noted."))
    text = reply_with(slack, slack.mention("U01", "Note it").ts, "Noted.").all_text
    assert "Changed: erp add_note" in text
    (run, _) = site.get("/v1/runs", "supervisor")["items"]
    page = Visitor(site, "supervisor").read(f"/runs/{run['id']}")
    assert run["report"]["withheld"]
    assert "swordfish" not in text + json.dumps(run) + page
    assert "swordfish" in site.run(run)["report"]["text"]


@embedded_only
def test_a_long_report_fits_slack_and_counts_every_write(company, slack):
    notes = [
        {"tool": "add_note", "arguments": NOTE | {"text": f"{number} <!here> " + "é" * 400}}
        for number in range(24)
    ]
    script = [*({"calls": notes[start : start + 8]} for start in (0, 8, 16)), {"answer": "Done."}]
    site = company.slack_site(slack, agents={"helper": {"model": None, "script": script}})
    question = slack.mention("U01", "Note them all")
    reply_with(slack, question.ts, "Changed: erp add_note \N{MULTIPLICATION SIGN}4")
    site.wait_until_idle()
    text = "".join(message.all_text for message in slack.messages("C01", question.ts))
    assert text.count("Changed: erp add_note (") == 20
