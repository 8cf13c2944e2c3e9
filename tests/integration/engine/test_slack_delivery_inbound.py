"""How payloads reach Sayso: over a socket, and when they are malformed."""

import copy
import json

import pytest

from tests.fakes import slack_payloads
from tests.fakes.slack import Slack
from tests.support.waiting import eventually

QUESTION = "Why is work order 742 still open?"


def answered(slack, question, words):
    assert question.status == 200
    eventually(lambda: any(words in each.all_text for each in slack.messages("C01", question.ts)), words)


@pytest.fixture
def socket_site(company, slack):
    slack.socket_mode = True
    yield company.slack_site(slack)
    company.change(slack={"app_token": None, "signing_secret": slack.signing_secret})


def test_the_main_story_runs_over_a_socket(socket_site, slack):
    answered(slack, slack.mention("U01", QUESTION), "Part P-17 has not arrived.")
    question = slack.mention("U01", "order the part for 742")
    assert len(socket_site.get("/v1/runs")["items"]) == 2  # stored by the time it is acknowledged
    (card,) = eventually(lambda: slack.messages("C02"), "the card")
    assert slack.click("U02", card, "approve").status == 200
    answered(slack, question, "Ordered as PO-742-P-17.")
    socket_site.wait_until_idle()
    assert len(socket_site.erp.requests("order_part")) == 1

    challenge = json.dumps({"type": "url_verification", "challenge": "abc"})
    for guess in ("", "None", slack.app_token):
        slack.signing_secret = guess
        assert slack.send_raw(challenge).status == 401


def test_an_edit_is_refused_on_its_field_and_then_approved_over_a_socket(socket_site, slack):
    question = slack.mention("U01", "order the part for 742")
    (card,) = eventually(lambda: slack.messages("C02"), "the card")
    slack.click("U02", card, "edit")
    (modal,) = slack.views
    assert list(slack.submit("U02", modal, {"quantity": "1.5"}).json()["errors"]) == ["quantity"]
    assert slack.submit("U02", modal, {"part_id": "P-18"}).status == 200
    answered(slack, question, "Ordered as PO-742-P-18.")
    assert "closed" in json.dumps(slack.submit("U02", modal, {}).json()["view"])
    socket_site.wait_until_idle()


def test_the_socket_comes_back_after_an_outage_a_disconnect_and_a_drop(socket_site, slack):
    slack.down = True
    socket_site.deployment.restart("web")
    eventually(lambda: "service_unavailable" in socket_site.company.log)
    slack.sockets.drop()
    slack.down = False
    for mishap in (slack.sockets.ask_to_reconnect, slack.sockets.drop):
        answered(slack, slack.mention("U01", QUESTION), "P-17")
        mishap()
    answered(slack, slack.mention("U01", QUESTION), "P-17")
    socket_site.wait_until_idle()


def test_the_socket_follows_the_configuration(socket_site, slack):
    eventually(lambda: slack.sockets.open)
    with Slack() as other:
        other.socket_mode = True
        socket_site.company.change(slack=other.config())
        answered(other, other.mention("U01", QUESTION), "P-17")
        eventually(lambda: not slack.sockets.open)
        socket_site.wait_until_idle()


def spoiled(value):
    """Copies in which one field, at any depth, is missing or of the wrong kind."""
    for key in value if isinstance(value, dict) else range(len(value)):
        for wrong in (None, {"a": [1]}, "\x00\ud800"):
            changed = copy.copy(value)
            changed[key] = wrong
            yield changed
        if isinstance(value[key], dict | list) and key not in ("blocks", "text"):
            for inner in spoiled(value[key]):
                changed = copy.copy(value)
                changed[key] = inner
                yield changed


@pytest.mark.parametrize("socket_mode", [False, True])
def test_a_malformed_payload_is_logged_with_its_cause_and_is_no_server_error(company, slack, socket_mode):
    slack.socket_mode = socket_mode
    site = company.slack_site(slack)
    question = slack.mention("U01", "order the part for 742")
    (card,) = eventually(lambda: slack.messages("C02"))
    event = slack_payloads.message_event(slack, "app_mention", slack.history["C01", question.ts])
    outsider = slack.begin_interaction("U03", "C02", card)
    url = slack.config()["api_url"].replace("/api/", f"/respond/{outsider.id}")
    click = slack_payloads.message_click(slack, outsider, card, "approve", url)
    view = {"id": "V1", "type": "modal", "callback_id": "x", "private_metadata": "x", "state": {"values": {}}}
    samples = [
        ("events_api", slack_payloads.event_callback(slack, event)),
        ("events_api", slack_payloads.event_callback(slack, {"type": "app_home_opened", "user": "U01"})),
        ("interactive", click),
        (
            "interactive",
            {"type": "view_submission", "user": click["user"], "team": click["team"], "view": view},
        ),
    ]
    for kind, payload in samples:
        for bad in spoiled(payload):
            assert slack.send(kind, bad).status in (200, 400), bad
    for bad in ({"command": "/sayso"}, {"command": "/sayso", "team_id": "T01", "user_id": "\x00"}):
        assert slack.send("slash_commands", bad).status in (200, 400)
    for cause in ("event.channel has the wrong form", "user.id is missing", "team_id is missing"):
        assert cause in company.log
    assert len(site.pending()) == 1
    company.change(slack={"app_token": None, "signing_secret": slack.signing_secret})
    site.deployment.sql("UPDATE outbox SET owed = FALSE WHERE tenant = :t", t=site.name)
    site.wait_until_idle()
    slack.violations.clear()  # some of those named places and triggers that do not exist
