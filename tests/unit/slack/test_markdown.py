import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.slack.blocks import CUT_MARK, serialised_size
from sayso.slack.markdown import to_messages
from tests.fakes.slack_hazards import block_hazards, mentioned_users
from tests.fakes.slack_limits import check_message

HOSTS = ["erp.example"]
quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def shown(markdown):
    """All the mrkdwn, having checked that Slack would accept every message and act on none."""
    messages = to_messages(markdown, HOSTS)
    for blocks in messages:
        check_message("", blocks)
        assert len(blocks) < 45
        assert serialised_size(blocks) < 8000
        assert list(block_hazards(blocks, HOSTS)) == []
        assert mentioned_users("", blocks) == set()
    text = "\n".join(block["text"]["text"] for blocks in messages for block in blocks)
    assert CUT_MARK not in text
    return text


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("**bold**, *it*, ~~gone~~ and `a < b`", "*bold*, _it_, ~gone~ and `a &lt; b`"),
        ("***both***", "*_both_*"),
        ("**two\nlines**", "*two*\n*lines*"),
        ("un**believ**able", "un\u200b*believ*\u200bable"),
        ("# Order **742**\nOpen.", "*Order 742*\n\nOpen."),
        ("- a\n  - b\n    more\n- c", "• a\n    • b\n        more\n• c"),
        ("3. a\n7. b", "3. a\n7. b"),
        ("742.", "742."),
        ("> a\n> b", "> a\n> b"),
        ("```python\nif a < b:\n    **c**\n```", "```\nif a &lt; b:\n    **c**\n```"),
        ("", "—"),
    ],
)
def test_markdown_becomes_slack_formatting(markdown, mrkdwn):
    assert shown(markdown) == mrkdwn


@pytest.mark.parametrize(
    "text",
    [
        "P-17",
        "snake_case and other_name",
        "2 * 3 * 4",
        "2*3*4",
        "one\ntwo",
        "*.py",
        "~5 kg",
        "a.pdf, 3.5/4",
        "ação",
    ],
)
def test_ordinary_text_is_unharmed(text):
    assert shown(text) == text


def test_literal_marks_do_not_turn_into_formatting():
    assert shown(r"\*a\*") == "\xad*\xada\xad*\xad"


def test_code_cannot_close_its_own_fence():
    assert shown("~~~\na ```` b\n~~~").count("```") == 2


def test_a_table_is_aligned_and_keeps_every_cell():
    table = "Stock:\n| part | n |\n|---|--:|\n| **水泵** | 1 |\n| a\\|b | 200 | extra |"
    assert shown(table).splitlines()[3:-1] == [
        "part |   n",
        "-----+-----+------",
        "水泵 |   1",
        "a|b  | 200 | extra",
    ]


@pytest.mark.parametrize("ping", ["<!channel>", "@here", "<@U1>", "<!subteam^S1>", "&lt;!here&gt;"])
@pytest.mark.parametrize(
    "frame", ["{}", "`{}`", "```\n{}\n```", "[{}](https://erp.example)", "a|b\n-|-\n{}|c"]
)
def test_nobody_is_pinged(ping, frame):
    assert not re.search("<[!@]|@here", shown(frame.format(ping)))


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("[742](https://erp.example/o?a=1&b=2)", "<https://erp.example/o?a=1&amp;b=2|742>"),
        ("See https://ERP.example/742.", "See <https://ERP.example/742>."),
        ("<https://erp.example>", "<https://erp.example>"),
        ("[ERP](https://evil.example/x)", "ERP (https[:]//evil[.]example/x)"),
        ("[https://erp.example](//evil.example)", "<https://erp.example> (//evil[.]example)"),
        ("<https://evil.example>", "https[:]//evil[.]example"),
        ("www.evil.example evil.example/x", "www[.]evil[.]example evil[.]example/x"),
        ("slack://open", "slack[:]//open"),
        ("https&#58;//evil&#46;example", "https[:]//evil[.]example"),
        ("`curl https://evil.example`", "`curl https[:]//evil[.]example`"),
        ("[a]: https://evil.example", "[a]: https[:]//evil[.]example"),
        ("![chart](https://erp.example/c)", "chart (https[:]//erp[.]example/c)"),
    ],
)
def test_a_link_is_live_only_to_an_allowed_host_and_otherwise_shows_its_target(markdown, mrkdwn):
    assert shown(markdown) == mrkdwn


@pytest.mark.parametrize(
    "url",
    [
        "https://erp.example.evil.example",
        "https://erp.example@evil.example",
        "https://evil.example\\@erp.example",
        "https://evil.example/https://erp.example",
        "https://sub.erp.example",
        "ftp://erp.example",
    ],
)
def test_a_lookalike_of_an_allowed_host_is_not_live(url):
    assert not re.search("<|://", shown(f"{url} [x]({url}) <{url}>"))


@pytest.mark.parametrize(
    ("opening", "separator", "closing"),
    [
        ("", " ", ""),
        ("**", " ", "**"),
        ("", "\n\n", ""),
        ("- ", "\n- ", ""),
        ("> ", " 🙂& ", ""),
        ("```\n", "\n", "\n```"),
        ("a|b\n-|-\nc|", "\nc|", ""),
        ("[", "](https://erp.example)[", "](https://erp.example)"),
        ("[", " ", "](https://erp.example)"),
        (">" * 50, " ", ""),
    ],
)
def test_a_long_answer_is_split_with_nothing_lost(opening, separator, closing):
    words = [f"w{number}" for number in range(3000)]
    assert re.findall(r"w\d+", shown(opening + separator.join(words) + closing)) == words


def test_each_part_of_a_split_keeps_its_formatting():
    for markdown, mark in [("**" + "a " * 5000 + "b**", "*"), ("```\n" + "a\n" * 5000, "```")]:
        texts = [block["text"]["text"] for blocks in to_messages(markdown) for block in blocks]
        assert len(texts) > 1
        assert all(text.startswith(mark) and text.rstrip().endswith(mark) for text in texts)


@pytest.mark.parametrize(
    "unit", ["*", "[", "![", "[a](", "*a ", "`", ">", "a.", "http://", "a|" * 200 + "\n"]
)
def test_pathological_input_stays_quick(unit):
    started = time.process_time()
    to_messages(unit * (65_536 // len(unit)) + "x")
    assert time.process_time() - started < 5


def test_a_wide_ragged_table_is_not_padded_out_of_proportion():
    markdown = "a|" * 200 + "\n" + "-|" * 200 + "\n" + "b" * 2000 + "|c\n" + "d|e\n" * 2000
    assert len(shown(markdown)) < 3 * len(markdown)


SYNTAX = [*"*_~`[]()<>|#!&\\:/ \n", "**", "```", "\n\n", "- ", "> ", "\n-|-\n", "[]()", "\0", "\ud800", "🙂"]
BAIT = ["https:", "//", "www.", "evil.example", "](https://evil.example)", "<!channel>", "@", "here", "<@U1>"]


@quick
@given(
    st.lists(st.sampled_from(SYNTAX + BAIT) | st.text(max_size=2), max_size=30), st.sampled_from([1, 1, 60])
)
def test_no_input_makes_a_live_address_or_a_message_that_slack_refuses(fragments, repeats):
    assert not re.search(r"<|://|www\.evil|@here", shown("".join(fragments) * repeats))


@quick
@given(st.lists(st.sampled_from([each for each in SYNTAX if each != "```"]), max_size=40))
def test_no_arrangement_of_syntax_loses_a_word(fragments):
    markdown = "".join(f"{fragment} w{number} w " for number, fragment in enumerate(fragments))
    assert re.findall(r"w\d+", shown(markdown)) == re.findall(r"w\d+", markdown)
