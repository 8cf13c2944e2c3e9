"""Whatever is done to a sealed trail without the key is found, and placed."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso.audit import sealing, trail
from sayso.keys import Keyring
from tests.integration.audit.support import KEYS, Books, removal_of

OF_B = "WHERE run_id = 'b'"


def set_in_b(change, seq):
    return f"UPDATE events SET {change} {OF_B} AND seq = {seq}"


def moved(*moves):
    return [set_in_b(f"seq = {new}", old) for old, new in moves]


TAMPERINGS = {
    "data edited": ([set_in_b("""data = '{"step": 9}'""", 3)], [("edited", 2, "b", 3)]),
    "type edited": ([set_in_b("type = 'lookup'", 2)], [("edited", 2, "b", 2)]),
    "time edited": ([set_in_b("at = at + 1", 5)], [("edited", 2, "b", 5)]),
    "hash edited": ([set_in_b("hash = 'é'", 1)], [("edited", 2, "b", 1)]),
    "data not JSON": ([set_in_b("data = '{'", 3)], [("edited", 2, "b", 3)]),
    "data not finite": ([set_in_b("data = '[NaN]'", 3)], [("edited", 2, "b", 3)]),
    "data too deep": ([set_in_b(f"data = '{'[' * 5000}'", 3)], [("edited", 2, "b", 3)]),
    "event removed": ([f"DELETE FROM events {OF_B} AND seq = 3"], [("removed", 2, "b", 3)]),
    "last event removed": ([f"DELETE FROM events {OF_B} AND seq = 5"], [("removed", 2, "b", 5)]),
    "removed and renumbered": (
        [f"DELETE FROM events {OF_B} AND seq = 3", *moved((4, 3), (5, 4))],
        [("removed", 2, "b", 3)],
    ),
    "events swapped": (moved((2, 9), (3, 2), (9, 3)), [("reordered", 2, "b", 2)]),
    "only their data swapped": (
        [set_in_b("""data = '{"step": 2}'""", 2), set_in_b("""data = '{"step": 1}'""", 3)],
        [("reordered", 2, "b", 2)],
    ),
    "event added": (
        [f"INSERT INTO events SELECT tenant, run_id, 6, type, at, data, hash FROM events {OF_B} AND seq = 2"],
        [("added", None, "b", 6)],
    ),
    "run removed": (removal_of("b"), [("removed", 2, "b", None)]),
    "last run removed": (removal_of("c"), [("removed", 4, "c", None)]),
    "run and seal removed": (
        [*removal_of("b"), "DELETE FROM seals WHERE number = 2"],
        [("removed", 2, None, None)],
    ),
    "first run and seal removed": (
        [*removal_of("a"), "DELETE FROM seals WHERE number = 1"],
        [("removed", 1, None, None)],
    ),
    "and the seals renumbered": (
        [
            "DELETE FROM actions WHERE TRUE",
            "DELETE FROM seals WHERE number = 3",
            "UPDATE seals SET number = 3 WHERE number = 4",
        ],
        [("reordered", 3, "c", None), ("edited", 3, "c", None)],
    ),
    "last seal removed": (["DELETE FROM seals WHERE number = 4"], [("unsealed", None, "c", 1)]),
    "seal edited": (["UPDATE seals SET at = 1 WHERE number = 2"], [("edited", 2, "b", None)]),
    "seal's key renamed": (
        ["UPDATE seals SET key_id = 'x' WHERE number = 4"],
        [("unknown_key", 4, None, None)],
    ),
    "action edited": (["UPDATE actions SET person = 'ana' WHERE TRUE"], [("edited", 3, None, None)]),
    "action removed": (["DELETE FROM actions WHERE TRUE"], [("removed", 3, None, None)]),
    "action added": (
        ["INSERT INTO actions SELECT tenant, 'x', type, at, person, data, unsealed FROM actions WHERE TRUE"],
        [("unsealed", None, None, None)],
    ),
    "asker edited": (["UPDATE runs SET person = 'bia' WHERE id = 'b'"], [("edited", None, "b", 1)]),
    "stop reason edited": (["UPDATE runs SET stop_reason = 'x' WHERE id = 'b'"], [("edited", None, "b", 5)]),
    "run shortened": (["UPDATE runs SET last_seq = 4 WHERE id = 'b'"], [("edited", None, "b", None)]),
    "answer edited": (
        [f"""UPDATE contents SET body = '"Yes."' {OF_B} AND name = 'answer'"""],
        [("edited", None, "b", 5)],
    ),
    "content removed": ([f"DELETE FROM contents {OF_B}"], [("edited", None, "b", 1)]),
}


def test_an_untouched_trail_is_intact_and_counted(books):
    books.fill()
    books.run("waits")
    books.run("goes on", finished=False)
    report = books.verify()
    assert report.findings == []
    assert (report.first_seal, report.last_seal, report.runs, report.events, report.actions) == (
        1,
        4,
        3,
        15,
        1,
    )
    assert (report.waiting, report.unfinished) == (1, 1)


@pytest.mark.parametrize("name", TAMPERINGS)
def test_tampering_is_found_and_placed(books, name):
    statements, expected = TAMPERINGS[name]
    books.fill()
    books.tamper(*statements)
    assert books.faults() == expected


def test_a_chain_computed_anew_is_found_even_after_the_sealer_is_made_to_sign_it(books):
    books.fill()
    books.tamper(set_in_b("""data = '{"step": 9}'""", 3))
    books.rehash("b")
    assert books.faults() == [("rewritten", 2, "b", 1)]
    books.add_event("b")
    assert books.seal().number == 5
    assert ("rewritten", 2, "b", 1) in books.faults()


def test_only_a_kept_seal_shows_that_the_end_was_cut_off_or_replaced(books):
    books.fill()
    kept = books.seal()
    assert books.faults(kept) == []
    books.tamper(*removal_of("c"), "DELETE FROM seals WHERE number = 4")
    assert books.faults() == []
    assert books.faults(kept) == [("removed", 4, None, None)]
    books.run("d")
    books.run("e")
    assert books.faults(books.seal(), kept) == [("rewritten", 4, None, None)]


def test_a_run_that_has_no_seal_yet_is_checked_by_its_chain(books):
    books.run("b", finished=False)
    books.tamper(set_in_b("at = 0", 2))
    assert books.faults() == [("edited", None, "b", 2)]


def test_a_late_event_gets_a_further_seal_and_a_save_without_one_gets_none(books):
    books.fill()
    books.add_event("b")
    assert books.faults() == []
    late = books.seal()
    assert (late.number, late.subject, late.after, late.through) == (5, "b", 5, 6)
    books.tamper("UPDATE runs SET unsealed = TRUE WHERE id = 'b'")
    assert books.seal() == late
    assert (books.faults(), books.verify().waiting) == ([], 0)
    books.tamper(f"DELETE FROM events {OF_B} AND seq = 6")
    assert books.faults() == [("removed", 5, "b", 6)]


def test_seals_under_an_earlier_key_need_that_key(books):
    books.fill()
    new = Keyring(b"another")
    books.run("d")
    books.seal(new)
    assert books.faults(keys=[new]) == [("unknown_key", 1, None, None)]
    assert books.faults(keys=[new, KEYS]) == []


def test_another_tenants_trail_cannot_stand_in(books):
    other = Books(books.ledger)
    other.act()
    other.seal()
    other.tamper(
        *(f"UPDATE {table} SET tenant = :to WHERE TRUE" for table in ("seals", "actions")), to=books.tenant_id
    )
    assert {fault for fault, *_ in books.faults()} == {"edited"}


def test_rival_sealers_make_one_chain_and_verifying_meanwhile_raises_no_alarm(books):
    def write(writer):
        for number in range(12):
            books.run(name := f"{writer}-{number}")
            books.seal()
            books.add_event(name)
            books.act()

    with ThreadPoolExecutor() as threads:
        writers = [threads.submit(write, writer) for writer in range(3)]
        while not all(writer.done() for writer in writers):
            assert books.faults() == []
    for writer in writers:
        writer.result()
    books.seal()
    report = books.verify()
    assert (report.findings, report.runs, report.events, report.actions, report.waiting) == (
        [],
        36,
        216,
        36,
        0,
    )


def test_more_than_a_batch_is_sealed_in_one_round_and_read_to_its_end(books):
    for number in range(trail.PAGE + 1):
        books.run(f"{number:04}")
    for _ in range(sealing.BATCH + 1):
        books.act()
    sealing.seal_pending(books.ledger, KEYS)
    books.tamper("UPDATE runs SET person = 'bia' WHERE id = :last", last=(last := f"{trail.PAGE:04}"))
    report = books.verify()
    assert (report.runs, report.actions, report.waiting) == (trail.PAGE + 1, sealing.BATCH + 1, 0)
    assert [finding.run for finding in report.findings] == [last]
