"""The catalogue is whole, so that no message fails in one language only."""

from string import Formatter

from sayso.messages import catalogue
from sayso.models import StopReason


def placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name is not None}


def test_every_message_has_both_languages_with_the_same_placeholders():
    for key, texts in catalogue().items():
        assert texts.keys() == {"en", "pt-BR"}, key
        assert all(text.strip() for text in texts.values()), key
        assert placeholders(texts["en"]) == placeholders(texts["pt-BR"]), key


def test_every_early_stop_has_a_message():
    early = {f"stop_{reason}" for reason in StopReason if reason is not StopReason.ACCEPTED}
    assert {key for key in catalogue() if key.startswith("stop_")} == early
