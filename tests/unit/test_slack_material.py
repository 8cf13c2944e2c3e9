"""Which addresses get the bot's token, and what is read of a message or a long thread."""

import httpx2

from sayso.jsondata import byte_size, spelled
from sayso.slack.downloads import is_slacks_file
from sayso.slack.material import material_of, words_in
from sayso.slack.threads import within


def test_only_a_file_on_slacks_own_host_is_fetched():
    def accepted(url):
        return is_slacks_file(httpx2.URL(url), "https://slack.com/api/")

    assert accepted("https://files.slack.com/files-pri/T01-F01/a%20list.csv")
    refused = [
        "http://files.slack.com/files-pri/a",
        "https://files.slack.com:8443/files-pri/a",
        "https://files.slack.com.example/files-pri/a",
        "https://files.slack.com@example.com/files-pri/a",
        "https://slack.com/api/auth.test",
        "https://slack.com/files-pri/../api/auth.test",
        "https://slack.com/files-pri/%2e%2e/api/auth.test",
    ]
    assert list(filter(accepted, refused)) == []


def test_a_forward_is_read_once_from_its_text_or_its_blocks_and_a_link_preview_is_none():
    rich = {"type": "rich_text", "elements": [{"elements": [{"type": "text", "text": "a < b"}]}]}
    share = {"is_share": True, "author_name": "Olga", "message_blocks": [{"message": {"blocks": [rich]}}]}
    event = {"channel": "C01", "ts": "1.0", "attachments": [share, share | {"text": "a &lt; b"}]}
    assert (
        material_of(event, set(), with_thread=True)["forwards"] == [{"author": "Olga", "text": "a < b"}] * 2
    )
    assert material_of(event | {"attachments": [{"title": "A page"}]}, set(), with_thread=True) is None


def test_an_apps_blocks_are_read_without_its_buttons():
    section = {"type": "section", "text": {"text": "Pump 3"}, "fields": [{"text": "9 bar"}]}
    buttons = {"type": "actions", "elements": [{"text": {"text": "Mute"}, "value": "id-1"}]}
    assert words_in({"text": "Alarm", "blocks": [section, buttons]}) == "Alarm\nPump 3\n9 bar"


def test_a_long_thread_keeps_its_first_and_its_latest_messages():
    messages = [{"text": f"{number}"} for number in range(10)]
    expected = [messages[0], *messages[-3:]]
    assert within(messages, byte_size(spelled(expected))) == expected
