from sayso.jsondata import shorten


def test_a_text_that_fits_is_left_alone():
    assert shorten("abcde", 5) == shorten("abcde", 5, mark="...", keep=2) == "abcde"


def test_the_mark_fits_within_the_length():
    assert (shorten("abcdef", 5), shorten("abcdef", 5, mark="...")) == ("abcd…", "ab...")


def test_keep_says_how_much_stays_before_the_mark():
    assert shorten("abcdef", 5, mark="...", keep=5) == "abcde..."
