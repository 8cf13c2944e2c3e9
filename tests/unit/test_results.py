"""Shortening, selecting and querying a long value."""

import json

import pytest

from sayso.errors import ToolError
from sayso.results.coverage import is_read_in_full
from sayso.results.query import answer_query
from sayso.results.selection import selected
from sayso.results.shortening import Cut, excerpt_of

ORDERS = [
    {"id": number, "status": "open" if number % 4 else "closed", "cost": 0.1, "title": "Bomba d'água"}
    for number in range(2000)
]
RESULT = {"orders": ORDERS, "nextCursor": "c2"}
ROOM = 4000


def ask(value=RESULT, **query):
    return answer_query(value, query, ROOM)


def pages(value, **query):
    readings, offset = [], query.pop("offset", 0)
    while offset is not None:
        readings.append((query, reply := ask(value, **query, offset=offset)))
        assert not excerpt_of(reply, ROOM).cuts
        offset = reply["next_offset"]
    return readings


@pytest.mark.parametrize("result", [RESULT, json.dumps(RESULT, indent=1)], ids=["json", "text"])
def test_a_list_is_cut_between_items_and_the_keys_after_it_stay(result):
    excerpt = excerpt_of(result, ROOM)
    shown = len(excerpt.value["orders"])
    assert excerpt.value == {"orders": ORDERS[:shown], "nextCursor": "c2"}
    assert excerpt.cuts == [Cut("orders", shown, 2000, "items")]
    assert ROOM - 100 < len(excerpt.text.encode()) <= ROOM


@pytest.mark.parametrize(
    ("value", "cuts"),
    [
        ({"a": ORDERS, "b": '"ç\n' * 9000, "c": {"d": ORDERS, "e": 1}}, ["a", "b", "c.d"]),
        ([{"notes": "x" * 9000, "id": 1}, 2], ["", "0.notes"]),
        ({"byId": {str(order["id"]): order for order in ORDERS}, "next": 1}, ["byId"]),
        ({str(number): number for number in range(5000)}, [""]),
        ("[not JSON] " * 900, [""]),
    ],
)
def test_any_shape_fits_and_says_what_was_cut(value, cuts):
    excerpt = excerpt_of(value, ROOM)
    assert [cut.path for cut in excerpt.cuts] == cuts
    assert ROOM / 2 < len(excerpt.text.encode()) <= ROOM


@pytest.mark.parametrize(
    "result",
    [RESULT, json.dumps(RESULT), "\n".join(map(json.dumps, ORDERS)), f"Found these:\n{json.dumps(RESULT)}"],
    ids=["json", "text", "a block for each item", "after a sentence"],
)
def test_counts_and_sums_are_exact_however_the_json_came(result):
    reply = ask(result, where={"status": "Open"}, sum="cost")
    assert (reply["total"], reply["count"], reply["sum"]) == (2000, 1500, "150.0")


def test_filters_groups_and_products():
    assert ask(group_by="status", sum="cost", times="id")["groups"] == [
        {"value": "open", "count": 1500, "sum": "150000.0"},
        {"value": "closed", "count": 500, "sum": "49900.0"},
    ]
    where = [
        {"field": "id", "op": "gte", "value": "1995"},
        {"field": "id", "op": "ne", "value": [1996, 1998]},
    ]
    assert ask(where=where, fields=["id"])["items"] == [{"id": 1995}, {"id": 1997}, {"id": 1999}]
    rows = [{"No. ": "007", "n": "1.10"}, {"No. ": "7", "n": "1,5"}, {"No. ": "7", "n": 10**30}, {"n": True}]
    assert ask(rows, where={"No. ": "7"}, count=True)["count"] == 2
    assert ask(rows, sum="n")["sum"] == f"{10**30 + 1}.10"
    assert ask(rows, sum="n")["left_out_as_not_numbers"] == 2
    assert ask("ok\nERROR one\nok", where=[{"op": "contains", "value": "error"}])["items"] == ["ERROR one"]


def test_a_filter_finds_text_that_only_looks_the_same():
    rows = [{"title": title} for title in ("Não liga", "Na\u0303o liga", "não\xa0liga", "Não  liga ", "Liga")]
    assert ask(rows, where={"title": "não liga"}, count=True)["count"] == 4


@pytest.mark.parametrize("due", ["31/01/2026", "31.1.26 08:00", "31 Jan 2026", "Jan 31, 2026", "2026/01/31"])
def test_dates_that_do_not_sort_as_text_are_not_compared(due):
    def count_before(stored, limit):
        return ask([{"due": stored}], where=[{"field": "due", "op": "lt", "value": limit}])["count"]

    assert count_before("2026-01-31T08:00", "2026-02-01") == 1
    for pair in ((due, "2026-02-01"), ("2026-01-01", due)):
        with pytest.raises(ToolError, match="Only dates written as"):
            count_before(*pair)


@pytest.mark.parametrize("query", [{"where": {"state": "open"}}, {"sum": "price"}, {"path": "order"}])
def test_a_misspelt_name_is_an_error_and_not_a_count_of_nothing(query):
    with pytest.raises(ToolError, match="The keys include"):
        ask(**query)


def test_pages_give_everything_once():
    assert [item for _, page in pages(RESULT) for item in page["items"]] == ORDERS
    text = 'ç"\n€' * 3000
    assert "".join(page["text"] for _, page in pages(text)) == text


def test_a_result_is_read_in_full_only_once_nothing_is_left():
    (cut,) = cuts = excerpt_of(RESULT, ROOM).cuts
    rest = pages(RESULT, offset=cut.shown)
    assert is_read_in_full(cuts, rest)
    assert not is_read_in_full(cuts, rest[:3] + rest[4:])
    assert not is_read_in_full(cuts, pages(RESULT, where={"status": "open"})[:1])
    for query, expected in (({"count": True}, False), ({"count": True, "where": {"status": "open"}}, True)):
        assert is_read_in_full(cuts, [(query, ask(**query))]) == expected
    counted, *listed = pages(RESULT, count=True, where={"status": "open"}, group_by="status") + pages(
        RESULT, where={"status": "open"}
    )
    assert not is_read_in_full(cuts, [counted, listed[0]])
    assert is_read_in_full(cuts, [listed[0], counted])
    assert is_read_in_full(cuts, [counted, *listed])

    long_item = [1, {"notes": "x" * 9000}]
    cuts, listed = excerpt_of(long_item, ROOM).cuts, pages(long_item)
    assert not is_read_in_full(cuts, listed)
    assert is_read_in_full(cuts, listed + pages(long_item, path="1.notes"))


def test_select_keeps_only_the_listed_fields_and_every_item():
    result = {"orders": [{"id": 1, "pay": 9}, {"pay": 8}, "pay"], "nextCursor": None, "pay": 7}
    for form in (result, json.dumps(result), f"Pay:\n{json.dumps(result)}"):
        assert selected(form, ["orders.*.id", "nextCursor"]) == {
            "orders": [{"id": 1}, {}, None],
            "nextCursor": None,
        }
    assert selected(result, ["orders.id"]) == {}
    assert selected("The pay is 9.", ["id"]) is None
