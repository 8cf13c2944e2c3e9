"""Other tests trust the stand-in's silence, so these show that it does object."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.signature import SignatureVerifier
from slack_sdk.webhook import WebhookClient

from tests.fakes.slack import Slack
from tests.support.shared_data import data_file


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **extra):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True} | extra}


def button(**extra):
    return {"type": "button", "text": plain("Go"), "action_id": "go", "value": "1"} | extra


def actions(*buttons):
    return {"type": "actions", "elements": list(buttons)}


def text_input(**extra):
    element = {"type": "plain_text_input", "action_id": "value"} | extra
    return {"type": "input", "block_id": "reason", "label": plain("Reason"), "element": element}


def modal(**extra):
    return {
        "type": "modal",
        "title": plain("Reject"),
        "submit": plain("Send"),
        "blocks": [text_input()],
    } | extra


def post(client, **arguments):
    defaults = {"channel": "C01", "text": "hello", "unfurl_links": False, "unfurl_media": False}
    return client.chat_postMessage(**defaults | arguments)


def error_of(call, *arguments, **keywords):
    with pytest.raises(SlackApiError) as raised:
        call(*arguments, **keywords)
    return raised.value.response["error"]


@pytest.fixture
def slack():
    with Slack() as slack:
        yield slack


@pytest.fixture
def client(slack):
    return WebClient(slack.bot_token, base_url=slack.config()["api_url"], retry_handlers=[])


@pytest.fixture
def received(slack):
    """The payloads that reached an app which checks signatures with slack-sdk."""
    payloads = []

    class App(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            is_signed = SignatureVerifier(slack.signing_secret).is_valid_request(body, dict(self.headers))
            if self.headers.get_content_type() == "application/json":
                payloads.append(json.loads(body))
            else:
                form = dict(parse_qsl(body))
                payloads.append(json.loads(form["payload"]) if "payload" in form else form)
            self.send_response_only(200 if is_signed else 401)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), App) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        slack.events_url = f"http://127.0.0.1:{server.server_port}/slack/events"
        yield payloads
        server.shutdown()


def test_a_message_is_posted_updated_and_deleted(slack, client):
    ts = post(client, blocks=[section("for <@U02>"), actions(button())], thread_ts="1.000001")["ts"]
    [message] = slack.messages("C01", "1.000001")
    assert (message.action_ids, message.mentions) == (["go"], {"U02"})
    assert slack.messages("C01", "2.000002") == []

    client.chat_update(channel="C01", ts=ts, text="done", blocks=[section("Approved")])
    assert (message.all_text, message.action_ids) == ("done\nApproved", [])
    assert [earlier.text for earlier in message.updates] == ["hello"]

    client.chat_delete(channel="C01", ts=ts)
    assert slack.messages("C01") == slack.violations == []
    assert error_of(client.chat_update, channel="C01", ts=ts, text="x") == "message_not_found"


def test_the_token_and_its_scopes_are_checked(slack, client):
    assert "chat:write" in client.auth_test().headers["x-oauth-scopes"].split(",")
    slack.scopes.remove("chat:write")
    assert error_of(post, client) == "missing_scope"
    client.token = "xoxb-wrong"
    assert error_of(client.auth_test) == "invalid_auth"


def test_people_groups_and_channels_can_be_looked_up(slack, client):
    slack.add_user("U77", team_id="T99", is_stranger=True)
    slack.add_group("S01", ["U01"])
    slack.add_channel("C09", is_ext_shared=True)
    assert client.users_info(user="U77")["user"]["team_id"] == "T99"
    assert client.usergroups_users_list(usergroup="S01")["users"] == ["U01"]
    assert client.conversations_info(channel="C09")["channel"]["is_ext_shared"] is True
    assert client.conversations_open(users="U01")["channel"]["id"] == slack.direct_channel("U01")
    assert error_of(client.users_info, user="U404") == "user_not_found"


CONFIRM = {"title": plain("Sure?"), "text": plain("Really"), "confirm": plain("Yes"), "deny": plain("No")}
INVALID_BLOCKS = {
    "51 blocks": [{"type": "divider"}] * 51,
    "unknown block": [{"type": "banner"}],
    "unknown element": [actions({"type": "lever"})],
    "empty text": [section("")],
    "long text": [section("x" * 3001)],
    "bare string": [{"type": "section", "text": "x"}],
    "emoji on mrkdwn": [section("x", emoji=False)],
    "11 fields": [{"type": "section", "fields": [plain("x")] * 11}],
    "long field": [{"type": "section", "fields": [plain("x" * 2001)]}],
    "long header": [{"type": "header", "text": plain("x" * 151)}],
    "mrkdwn header": [section("x") | {"type": "header"}],
    "11 in a context": [{"type": "context", "elements": [plain("x")] * 11}],
    "26 buttons": [actions(*(button(action_id=str(n)) for n in range(26)))],
    "long label": [actions(button(text=plain("x" * 76)))],
    "long value": [actions(button(value="x" * 2001))],
    "long action id": [actions(button(action_id="x" * 256))],
    "unknown style": [actions(button(style="loud"))],
    "long confirmation": [actions(button(confirm=CONFIRM | {"deny": plain("x" * 31)}))],
    "repeated action id": [actions(button(), button())],
    "repeated block id": [{"type": "divider", "block_id": "a"}] * 2,
    "long markdown": [{"type": "markdown", "text": "x" * 6001}] * 2,
}


@pytest.mark.parametrize("case", INVALID_BLOCKS)
def test_blocks_past_a_limit_are_refused_and_recorded(slack, client, case):
    assert error_of(post, client, blocks=INVALID_BLOCKS[case]) == "invalid_blocks"
    assert len(slack.violations) == 1
    assert slack.messages("C01") == []


def test_blocks_exactly_at_their_limits_pass(slack, client):
    widest = button(text=plain("x" * 75), value="x" * 2000, confirm=CONFIRM)
    post(client, blocks=[section("x" * 3000), actions(widest), *[{"type": "divider"}] * 48])
    assert slack.violations == []


@pytest.mark.filterwarnings("ignore:The top-level `text`")
@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"channel": "C404"}, "channel_not_found"),
        ({"channel": "CLEFT"}, "not_in_channel"),
        ({"channel": "COLD"}, "is_archived"),
        ({"text": ""}, "no_text"),
        ({"blocks": [section("x" * 3000)] * 4}, "msg_blocks_too_long"),
        ({"markdown_text": "x"}, "markdown_text_conflict"),
        ({"metadata": {"event_type": "x"}}, "invalid_metadata_schema"),
    ],
)
def test_a_bad_post_gets_slacks_error(slack, client, arguments, error):
    slack.add_channel("CLEFT", is_member=False)
    slack.add_channel("COLD", is_archived=True)
    assert error_of(post, client, **arguments) == error


def test_an_update_refuses_long_text_and_other_peoples_messages(slack, client, received):
    ours, theirs = post(client)["ts"], slack.mention("U01", "hi").ts
    assert error_of(client.chat_update, channel="C01", ts=ours, text="x" * 4001) == "msg_too_long"
    assert error_of(client.chat_update, channel="C01", ts=theirs, text="x") == "cant_update_message"


@pytest.mark.parametrize(
    "arguments",
    [
        {"text": "<!channel>"},
        {"text": "hi @here"},
        {"text": "1 < 2"},
        {"text": "see https://evil.example/x"},
        {"unfurl_media": None},
        {"link_names": True},
        {"blocks": [section("<!subteam^S01>")]},
        {"blocks": [section("<https://evil.example|ERP>")]},
        {"blocks": [section("<https://erp.example@evil.example>")]},
        {"blocks": [section("fine", verbatim=False)]},
        {"blocks": [{"type": "markdown", "text": "fine"}]},
        {"blocks": [{"type": "image", "image_url": "https://erp.example/x.png", "alt_text": "x"}]},
    ],
)
def test_what_would_ping_link_or_fetch_is_accepted_but_recorded(slack, client, arguments):
    slack.allowed_hosts.add("erp.example")
    post(client, blocks=[section("<https://erp.example/742|742> &lt;!channel&gt;")])
    assert slack.violations == []
    post(client, **arguments)
    assert len(slack.violations) == 1


def test_replies_are_paged_and_give_whole_metadata_only_on_request(client):
    parent = post(client)["ts"]
    metadata = {"event_type": "outbox", "event_payload": {"id": 7}}
    replies = [post(client, thread_ts=parent, metadata=metadata)["ts"] for _ in range(4)]

    pages = client.conversations_replies(channel="C01", ts=parent, oldest=replies[0], limit=2)
    pages = [page["messages"] for page in pages]
    assert [[message["ts"] for message in page] for page in pages] == [[parent, replies[1]], replies[2:]]
    assert pages[1][0]["metadata"] == {"event_type": "outbox"}
    whole = client.conversations_replies(channel="C01", ts=parent, include_all_metadata=True)
    assert whole["messages"][1]["metadata"] == metadata


def test_history_is_newest_first_and_leaves_out_replies(client):
    first, second = post(client)["ts"], post(client)["ts"]
    post(client, thread_ts=first)
    assert [each["ts"] for each in client.conversations_history(channel="C01")["messages"]] == [second, first]


def test_a_failure_on_demand_posts_nothing_and_then_passes(slack, client):
    slack.fail_next("chat.postMessage", retry_after=7)
    with pytest.raises(SlackApiError) as raised:
        post(client)
    assert (raised.value.response.status_code, raised.value.response.headers["Retry-After"]) == (429, "7")
    slack.fail_next("chat.postMessage", error="token_revoked", times=2)
    assert [error_of(post, client), error_of(post, client)] == ["token_revoked"] * 2
    slack.down = True
    assert error_of(post, client) == "service_unavailable"
    slack.down = False
    post(client)
    assert (len(slack.messages("C01")), len(slack.calls), slack.violations) == (1, 5, [])


def test_a_dropped_connection_still_posts(slack, client):
    slack.drop_next("chat.postMessage")
    with pytest.raises(ConnectionError):
        post(client)
    assert len(slack.messages("C01")) == 1


def test_the_rate_limit_counts_each_channel_apart(slack, client, monkeypatch):
    monkeypatch.setattr("tests.fakes.slack_server.time", type("Stopped", (), {"monotonic": lambda: 0}))
    slack.enforce_rate_limit = True
    post(client)
    post(client, channel="C02")
    assert error_of(post, client) == "ratelimited"


def test_edits_are_limited_by_the_minute(slack, client):
    ts, slack.enforce_rate_limit = post(client)["ts"], True
    for _ in range(50):
        client.chat_update(channel="C01", ts=ts, text="again")
    assert error_of(client.chat_update, channel="C01", ts=ts, text="again") == "ratelimited"


def test_each_kind_of_token_does_only_its_own_job(slack, client):
    assert client.apps_connections_open(app_token=slack.app_token)["url"].startswith("ws://127.0.0.1:")
    assert error_of(client.apps_connections_open, app_token=slack.bot_token) == "not_allowed_token_type"
    assert error_of(post, client, token=slack.app_token) == "not_allowed_token_type"


def test_a_trigger_opens_one_view_and_only_in_time(slack, client, received):
    slack.command("U01", "help")
    slack.command("U01", "help")
    first, second = (payload["trigger_id"] for payload in received)
    client.views_open(trigger_id=first, view=modal())
    assert [view.user for view in slack.views] == ["U01"]
    assert error_of(client.views_open, trigger_id=first, view=modal()) == "exchanged_trigger_id"
    assert error_of(client.views_open, trigger_id="made-up", view=modal()) == "invalid_trigger_id"
    slack.trigger_seconds = 0
    assert error_of(client.views_open, trigger_id=second, view=modal()) == "expired_trigger_id"


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"title": plain("x" * 25)}, "invalid_arguments"),
        ({"private_metadata": "x" * 3001}, "invalid_arguments"),
        ({"blocks": [{"type": "divider"}] * 101}, "invalid_arguments"),
        ({"blocks": [text_input(initial_value="x" * 3001)]}, "invalid_arguments"),
        ({"blocks": [section("x" * 3000)] * 90}, "view_too_large"),
    ],
)
def test_a_view_past_a_limit_is_refused(slack, client, change, error):
    trigger = slack.begin_interaction("U01").id
    assert error_of(client.views_open, trigger_id=trigger, view=modal(**change)) == error


def test_a_home_is_kept_for_each_person_and_can_be_clicked(slack, client, received):
    home = {"type": "home", "blocks": [actions(button())]}
    client.views_publish(user_id="U01", view=home)
    slack.click("U01", slack.homes["U01"], "go")
    assert received[0]["container"]["type"] == "view"
    assert error_of(client.views_publish, user_id="U01", view=home, hash="stale") == "hash_conflict"


def test_private_messages_stay_out_of_the_channel(slack, client, received):
    client.chat_postEphemeral(channel="C01", user="U02", text="psst")
    slack.command("U01", "help")
    responder = WebhookClient(received[0]["response_url"])
    assert [responder.send(text="psst").status_code for _ in range(6)] == [200] * 5 + [404]
    assert [message.user for message in slack.ephemerals] == ["U02"] + ["U01"] * 5
    assert slack.messages("C01") == []


def test_requests_are_signed_as_slack_sdk_expects(slack, received):
    assert slack.mention("U01", "ação").status == 200
    assert slack.send_raw("{}", signature="v0=00").status == 401
    assert slack.send_raw("{}", timestamp=1).status == 401


def test_one_message_can_arrive_as_both_kinds_of_event(slack, client, received):
    ts = slack.mention("U01", "a < b, see https://erp.example/1?x&y.").ts
    slack.message("U01", "", ts=ts)
    assert [payload["event"]["type"] for payload in received] == ["app_mention", "message"]
    [stored] = client.conversations_history(channel="C01")["messages"]
    assert stored["text"] == "<@UBOT> a &lt; b, see <https://erp.example/1?x&amp;y>."
    assert {payload["event"]["text"] for payload in received} == {stored["text"]}


def test_a_person_can_do_only_what_is_on_screen(slack, client, received):
    post(client, blocks=[actions(button())])
    with pytest.raises(LookupError):
        slack.click("U01", slack.messages("C01")[0], "approve")
    client.views_open(trigger_id=slack.begin_interaction("U01").id, view=modal())
    with pytest.raises(ValueError, match="reason is empty"):
        slack.submit("U01", slack.views[0], {})
    slack.submit("U01", slack.views[0], {"reason": "too dear"})
    assert received[0]["view"]["state"]["values"]["reason"]["value"]["value"] == "too dear"


def unknown_fields(ours, theirs, path=""):
    if isinstance(ours, list) and theirs:
        return [field for item in ours for field in unknown_fields(item, theirs[0], path)]
    # Blocks are the app's own, and the samples leave objects with free keys empty.
    if not isinstance(ours, dict) or not theirs:
        return []
    unknown = [f"{path}.{key}" for key in ours.keys() - theirs.keys() - {"blocks"}]
    for key in ours.keys() & theirs.keys() - {"blocks"}:
        unknown += unknown_fields(ours[key], theirs[key], f"{path}.{key}")
    return unknown


def test_payloads_use_only_the_field_names_that_slack_does(slack, client, received):
    names = ["AppMention", "SlashCommand", "BlockAction", "ViewSubmission"]
    samples = [json.loads(data_file(f"slack/{name}Payload.json").read_text()) for name in names]
    slack.add_channel("C01", is_ext_shared=True)
    metadata = {"event_type": "outbox", "event_payload": {"id": 7}}
    post(client, blocks=[actions(button(style="primary"))], thread_ts="1.000001", metadata=metadata)

    slack.mention("U01", "hi", thread_ts="1.000001")
    slack.command("U01", "help")
    slack.click("U02", slack.messages("C01")[0], "go")
    client.views_open(trigger_id=received[-1]["trigger_id"], view=modal())
    slack.submit("U02", slack.views[0], {"reason": "no"})

    assert [unknown_fields(*pair) for pair in zip(received, samples, strict=True)] == [[]] * 4
    assert unknown_fields({"event": {"author": "U01"}}, samples[0]) == [".event.author"]
