"""A formatted or pasted question finds the same workflow, with the same arguments, as a plain one."""

import pytest

from sayso_orchestrator.runs.creation import captured
from sayso_orchestrator.runs.plain_text import readings_of

PATTERN = (r"^what's holding order (?P<id>\S+) up\?$",)


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"What's holding order {written} up?"
            for written in (
                *("WO-7_4", "*WO-7_4*", "**WO-7_4**", "_WO-7_4_", "`WO-7_4`", "*_`WO-7_4`_*", "_*WO-7_4*_"),
                *("```WO-7_4```", "~WO-9~ WO-7_4", "WO\u20117_4\u200b"),
                "WO-7_4 (https://erp.example/7)",
            )
        ),
        "*What's holding order WO-7_4 up?*",
        "```\nWhat's holding order WO-7_4 up?\n```",
        "> What\u2019s holding\n> order\u00a0WO-7_4 up?",
        "\u2022 What's  holding order\tWO-7_4 up\uff1f",
    ],
)
def test_formatting_and_pasting_change_nothing(text):
    assert captured(PATTERN, text) == {"id": "WO-7_4"}


@pytest.mark.parametrize("words", ["2*3*4", "*.txt and *.py", "__init__", "a_b_c", "~5 to ~10", "one\n  two"])
def test_what_is_not_formatting_is_captured_as_it_is(words):
    assert captured((r"(?s)note (?P<text>.+)",), f"note {words}") == {"text": words}


def test_a_link_keeps_its_address_unless_that_is_in_the_way():
    link = "[742](https://erp.example/7)"
    assert captured((r"order (?P<id>\d+)",), f"order {link}") == {"id": "742"}
    assert captured((r"note (?P<text>.+)",), f"note {link}") == {"text": link}


def test_code_keeps_its_marks_and_a_pattern_may_expect_them():
    assert captured((r"note (?P<text>.+)",), "note `*a*`") == {"text": "*a*"}
    assert captured((r"run `(?P<name>\w+)`",), "run `it`") == {"name": "it"}


@pytest.mark.parametrize("piece", [" *a", " _a", " ~a", "[a", " (http://a", "_a ", " \n"])
def test_marks_that_never_close_are_left(piece):
    assert readings_of(text := piece * 20_000)[0] == text.strip()
