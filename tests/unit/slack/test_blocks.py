import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.slack import blocks
from tests.fakes.slack_hazards import block_hazards, mentioned_users, message_hazards
from tests.fakes.slack_limits import check_message

FRAGMENTS = [
    "<",
    ">",
    "&",
    "!channel",
    "@here",
    "<@U1>",
    "https:",
    "//",
    "www.",
    "evil.example",
    "|",
    " ",
    "\0",
]
hostile = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12).map("".join)


def test_escaping_touches_only_slacks_three_characters():
    assert blocks.escape("<!here> &amp; *a_b*") == "&lt;!here&gt; &amp;amp; *a_b*"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see https://evil.example/x?q=1", "see https[:]//evil[.]example/x?q=1"),
        ("evil.example or WWW.evil.example", "evil[.]example or WWW[.]evil[.]example"),
        ("ftp://10.0.0.1", "ftp[:]//10[.]0[.]0[.]1"),
        ("mailto:a@evil.example", "mailto[:]a@evil[.]example"),
        (
            "P-17 costs 3.50 at the hotel:lobby, e.g. today.",
            "P-17 costs 3.50 at the hotel:lobby, e.g. today.",
        ),
    ],
)
def test_fallback_text_shows_an_address_without_linking_it(text, shown):
    assert blocks.inert(text) == shown


def test_fallback_text_fits_an_update_and_is_never_cut_inside_an_escape():
    text = blocks.inert("&" * 5000)
    assert len(text) <= 4000
    assert text.removesuffix(blocks.CUT_MARK).replace("&amp;", "") == ""


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("pay\u202e001", r"pay\u202e001"),
        ("a\u200bb\u00a0c\u3164", r"a\u200bb\xa0c\u3164"),
        ("\U000e0041\ufe0f", r"\U000e0041\ufe0f"),
        ("\0\r\t\x1b\ud800", r"\x00\r\t\x1b\ud800"),
        ("ação 水 🙂\nnext", "ação 水 🙂\nnext"),
    ],
)
def test_characters_that_cannot_be_seen_are_spelled_out(text, shown):
    assert blocks.visible(text) == shown


def test_plain_text_is_kept_as_written_with_emoji_off():
    text = blocks.plain_section("<b> :x: *y*")["text"]
    assert text == {"type": "plain_text", "text": "<b> :x: *y*", "emoji": False}


def test_only_text_past_the_limit_is_cut_and_the_cut_shows():
    assert blocks.plain_section("x" * 3000)["text"]["text"] == "x" * 3000
    assert blocks.plain_section("x" * 3001)["text"]["text"].endswith(blocks.CUT_MARK)


def test_a_cut_never_leaves_half_a_mention():
    section = blocks.mrkdwn_section("x" * 2993 + blocks.user_mention("U0123456789"))
    assert section["text"]["text"] == "x" * 2993 + blocks.CUT_MARK


def test_a_context_keeps_the_texts_beyond_its_tenth():
    elements = blocks.plain_context(*map(str, range(12)))["elements"]
    assert (len(elements), elements[-1]["text"]) == (10, "9 · 10 · 11")


def test_only_a_users_id_becomes_a_mention():
    assert blocks.user_mention("U01") == "<@U01>"
    assert blocks.user_mention("U01><!channel") == "U01&gt;&lt;!channel"


def test_a_date_falls_back_to_utc():
    assert blocks.date(86_460.9) == "<!date^86460^{date_short_pretty} {time}|1970-01-02 00:01 UTC>"


@pytest.mark.parametrize(
    ("action_id", "value"), [("", "1"), ("x" * 256, "1"), ("go", ""), ("go", "x" * 2001)]
)
def test_what_a_click_sends_back_is_refused_rather_than_cut(action_id, value):
    with pytest.raises(ValueError, match="characters"):
        blocks.button("Go", action_id, value)


@pytest.mark.parametrize("count", [0, 26])
def test_an_actions_block_refuses_a_count_that_slack_would(count):
    with pytest.raises(ValueError, match="buttons"):
        blocks.actions(*[blocks.button("Go", "go", "1")] * count)


def test_size_counts_what_goes_on_the_wire():
    assert blocks.serialised_size([{"a": "é"}]) == len(r'[{"a": "\u00e9"}]')


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(hostile, st.sampled_from([1, 400]))
def test_any_text_makes_blocks_that_slack_accepts_and_does_not_act_on(text, repeats):
    text *= repeats
    built = [
        blocks.plain_section(text),
        blocks.mrkdwn_section(blocks.escape(text)),
        blocks.plain_context(text),
        blocks.mrkdwn_context(blocks.escape(text)),
        blocks.header(text),
        blocks.actions(blocks.button(text, "go", "1", "primary")),
    ]
    # Control characters grow sixfold in JSON, and the total size is for the caller to check.
    for block in built:
        if blocks.serialised_size([block]) <= blocks.MAX_MESSAGE_SIZE:
            check_message("", [block])
    assert list(block_hazards(built, ())) == list(message_hazards(blocks.inert(text), [], ())) == []
    assert mentioned_users(blocks.inert(text), built) == set()
