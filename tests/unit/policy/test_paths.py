import pytest

from sayso.paths import MISSING, split_path, values_at

ORDER = {
    "id": 7,
    "items": [{"part": "A"}, {"part": None}, {}],
    "sites": {"n": {"v": 1}, "s": {"v": 2}},
    "no": [],
}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("id", [7]),
        ("items.*.part", ["A", None, MISSING]),
        ("items.0.part", ["A"]),
        ("items.9.part", [MISSING]),
        ("items.part", [MISSING]),
        ("sites.*.v", [1, 2]),
        ("no.*.part", []),
        ("id.*", [MISSING]),
        ("absent.*.part", [MISSING]),
    ],
)
def test_a_path_names_every_value_and_every_gap(path, expected):
    assert values_at(ORDER, path) == expected


@pytest.mark.parametrize("path", ["", "a..b", ".a", "a.", "items[0].id", "items*.id", "a. b", "**"])
def test_a_malformed_path_is_refused_with_an_example(path):
    with pytest.raises(ValueError, match=r"items\.\*\.part_id"):
        split_path(path)
