"""Versions, conflicts and batches."""

from collections import Counter
from functools import partial

import pytest

from sayso.db import scope
from sayso.errors import NotFound
from sayso_memory import conflicts, models, service, store, tables
from sayso_memory.models import Kind, Origin, WriteOutcome, readers_of
from sayso_memory.service import ClaimsRefused
from sayso_memory.words import tenant_mark
from tests.integration.memory.conftest import DAY, SOURCES

PROPOSED = {"origin": Origin.PROPOSED}


def flags(bank, *roles):
    return {found.fact.value: found.disputed for found in bank.search("EQ-19", *roles)}


def test_a_value_read_again_keeps_out_what_arrives_late_from_between(bank):
    first = bank.put("380 V", "notes", age=9).fact
    again = bank.put("380v", "notes", age=1)
    assert (again.outcome, again.fact.id, again.fact.valid_until) == (
        "unchanged",
        first.id,
        first.valid_until,
    )
    assert [bank.put("220 V", "notes", age=5).outcome for _ in range(2)] == ["late", "unchanged"]
    assert bank.values() == ["380 V"]


def test_only_a_fresh_reading_from_an_authority_renews(bank):
    first = bank.put("380 V", untrusted=True).fact
    proposed = [bank.put("380 V", age=0, **PROPOSED).fact for _ in range(3)]
    assert {(each.id, each.valid_until) for each in proposed} == {(first.id, first.valid_until)}
    assert bank.put("380 V", age=2, origin=Origin.MAPPED).outcome is WriteOutcome.RENEWED
    [found] = bank.search()
    assert (found.fact.id, found.fact.valid_until) == (first.id, first.valid_until + 8 * DAY)
    assert found.fact.untrusted


def test_a_proposal_never_displaces_what_the_host_read_from_the_same_source(bank):
    bank.put("380 V", origin=Origin.MAPPED)
    bank.put("220 V", age=5, **PROPOSED)
    assert flags(bank) == {"380 V": False}
    assert [each.confidence for each in bank.search(with_outranked=True)] == ["authoritative", "reported"]
    assert len(bank.conflicts()) == 1


def test_confidence_follows_todays_configuration(bank):
    bank.put("380 V"), bank.put("220 V", "notes")
    bank.configure(sources=SOURCES | {"erp": "inferred"})
    assert flags(bank) == {"220 V": False}
    bank.configure(sources={"erp": "inferred"})
    assert flags(bank) == {"380 V": False}


def test_a_fresh_reading_overrules_a_weaker_source_but_not_an_equal(bank):
    kept = bank.put("380 V").fact
    bank.put("110 V", "notes", age=8)
    bank.put("380 V", age=5)
    assert [each.kept for each in bank.conflicts(status="settled")] == [kept.id]
    bank.put("110 V", "notes", age=4)
    assert bank.conflicts() == []
    bank.put("220 V", "survey", age=3), bank.put("380 V", age=2)
    assert flags(bank) == {"380 V": True, "220 V": True}
    bank.put("380.0 v", "survey", age=1)
    assert bank.conflicts() == []


def test_two_values_from_one_source_and_instant_conflict(bank):
    tally = bank.put_all([bank.claim("380 V"), bank.claim("220 V")])
    assert (tally.conflicts_opened, flags(bank)) == (1, {"380 V": True, "220 V": True})
    assert (bank.put_all([bank.claim("440 V", age=1)]).conflicts_closed, flags(bank)) == (1, {"440 V": False})


def test_many_valued_attributes_neither_supersede_nor_conflict(bank):
    for value, system, age in [
        ("seal", "erp", 9),
        ("belt", "erp", 5),
        ("fuse", "survey", 1),
        ("Seal", "erp", 9),
    ]:
        bank.put(value, system, age, attribute="Spare_Part")
    assert (flags(bank), bank.conflicts()) == ({"seal": False, "belt": False, "fuse": False}, [])


def test_a_hidden_or_expired_rival_casts_no_doubt(bank):
    bank.put("380 V")
    bank.put("220 V", "survey", readers=readers_of(["hr", "legal"], ["finance"]))
    bank.put("110 V", "notes", valid_until=bank.now - 1)
    for roles in [(), ("hr", "legal"), ("finance", "ops")]:
        assert (flags(bank, *roles), bank.conflicts(*roles)) == ({"380 V": False}, [])
    assert flags(bank, "legal", "finance") == {"380 V": True, "220 V": True}


def test_a_steward_settles_only_what_they_may_read(bank):
    kept = bank.put("380 V").fact
    bank.put("110 V", "notes"), bank.put("220 V", "survey", readers=readers_of(["hr"]))
    assert len(bank.resolve(*bank.conflicts(), kept.id).facts) == 2
    assert bank.conflicts() == []
    assert {fact.value for fact in bank.conflicts("hr")[0].facts} == {"380 V", "220 V"}


def test_a_batch_is_all_or_nothing_and_a_dry_run_counts_the_same(bank, monkeypatch):
    monkeypatch.setattr(service, "BATCH", 3)
    good = [bank.claim(f"{volts} V", age=9 - volts) for volts in (1, 2, 3, 5, 4, 5)] + [
        bank.claim("7 V", "survey")
    ]
    bad = [bank.claim("x", "nowhere", line=8), bank.claim("x", kind=Kind.PROCEDURAL, line=9, **PROPOSED)]
    with bank.ledger.write(bank.tenant_id) as tx, pytest.raises(ClaimsRefused) as refused:
        service.write(tx, bank.config, good + bad)
    assert [each.line for each in refused.value.refusals] == [8, 9]
    rehearsed = bank.put_all(good, dry_run=True)
    assert bank.values() == []
    assert bank.put_all(good) == rehearsed
    assert rehearsed.outcomes == {"added": 2, "replaced": 3, "late": 1, "unchanged": 1}
    assert bank.put_all(good).outcomes == {"unchanged": 7}
    assert flags(bank) == {"5 V": True, "7 V": True}


def test_another_spelling_keeps_a_facts_roles_distrust_and_retention(bank):
    first = bank.put("380 V", readers=readers_of(["hr"]), untrusted=True, retain_until=bank.now + DAY).fact
    bank.put("380v", age=1, origin=Origin.MAPPED)
    assert bank.values() == []
    [found] = bank.search("EQ-19", "hr")
    assert (found.fact.value, found.fact.untrusted, found.fact.retain_until) == (
        "380v",
        True,
        first.retain_until,
    )


@pytest.mark.parametrize("limit", [{"untrusted": True}, {"readers": readers_of(["hr"])}])
def test_a_renewal_puts_no_untrusted_or_restricted_record_into_a_fact_that_is_neither(bank, limit):
    bank.put("380 V", record="asset 19")
    assert bank.put("380 V", age=1, record="quoted", origin=Origin.MAPPED, **limit).outcome == "renewed"
    assert [found.fact.record for found in bank.search()] == ["asset 19"]


@pytest.mark.parametrize(("origin", "age"), [(Origin.MAPPED, 1), (Origin.PERSON, 20)])
def test_a_public_fact_is_restricted_once_its_tool_or_a_person_names_roles(bank, origin, age):
    bank.put("380 V", origin=Origin.MAPPED)
    bank.put("380 V", age=age, origin=origin, readers=readers_of(["hr"]))
    assert (bank.values(), bank.values("EQ-19", "hr")) == ([], ["380 V"])


def test_a_proposal_does_not_bring_back_what_a_steward_rejected(bank):
    bank.put("380 V"), bank.put("220 V", "survey", origin=Origin.MAPPED)
    bank.resolve(*bank.conflicts(), None)
    bank.put("220 V", "survey", age=0, **PROPOSED)
    assert bank.values() == []


def test_a_proposal_from_before_its_sources_latest_reading_casts_no_doubt(bank):
    bank.put("380 V", "notes", age=1, origin=Origin.MAPPED)
    assert [bank.put("220 V", "notes", age=2, **PROPOSED).outcome for _ in range(2)] == ["late", "unchanged"]
    assert (flags(bank), bank.conflicts()) == ({"380 V": False}, [])


def test_thousands_of_values_or_versions_of_one_attribute_are_not_each_compared_with_all(bank, monkeypatch):
    compared, comparable = [], models.comparable
    monkeypatch.setattr(models, "comparable", lambda *given: compared.append(1) or comparable(*given))
    parts = [bank.claim(f"P-{n}", attribute="spare part") for n in range(1000)]
    newest_first = [bank.claim(f"{n} V", observed_at=bank.now - n) for n in range(1000)]
    oldest_first = [
        bank.claim(f"{n} h", attribute="hours", observed_at=bank.now - 1000 + n) for n in range(1000)
    ]
    claims = parts + newest_first + oldest_first
    assert bank.put_all(claims).outcomes == {"added": 1002, "late": 999, "replaced": 999}
    assert bank.put_all(claims).outcomes == {"unchanged": 3000}
    assert len(compared) < 20 * len(claims)
    assert bank.put("p-7", attribute="spare part").fact.value == "P-7"
    assert (bank.values("voltage"), bank.values("hours"), bank.conflicts()) == (["0 V"], ["999 h"], [])


@pytest.mark.parametrize("settling", [False, True])
def test_a_conflict_whose_facts_expire_in_the_middle_of_a_request_is_simply_gone(bank, monkeypatch, settling):
    ids = [bank.put("380 V").fact.id, bank.put("220 V", "survey").fact.id]
    [conflict], members = bank.conflicts(), conflicts.members

    def expire_first(tx, conflict_ids):
        store.update_rows(tx, "facts", [{"id": each, "valid_until": bank.now - 1} for each in ids])
        return members(tx, conflict_ids)

    monkeypatch.setattr(conflicts, "members", expire_first)
    with bank.ledger.write(bank.tenant_id) as tx:
        settle = partial(conflicts.resolve, tx, bank.config, bank.actor("ops"), conflict.id, ids[0])
        request = settle if settling else partial(conflicts.read, tx, bank.reader(), conflict.id)
        with pytest.raises(NotFound):
            request()


@pytest.mark.parametrize("most_held_back", [3, 1000])
def test_word_counts_are_true_after_batches_that_add_replace_and_overrule(bank, monkeypatch, most_held_back):
    monkeypatch.setattr(service, "BATCH", 10)
    monkeypatch.setattr(store, "_MOST_HELD_BACK", most_held_back)
    readings = [("old", "erp", 9), ("rumour", "notes", 8), ("new", "erp", 7)]
    tally = bank.put_all(bank.claim(*each, subject=f"eq-{n}") for each in readings for n in range(30))
    assert (tally.conflicts_opened, tally.conflicts_closed) == (30, 30)

    mark, words = tenant_mark(bank.tenant_id), tables.fact_words.c
    with bank.ledger.read(bank.tenant_id) as tx:
        indexed = " ".join(tx.run(scope.select(tables.facts, tables.facts.c.words)).scalars())
        counts = tx.run(scope.select(tables.fact_words, words.word, words.facts, words.written)).all()
    assert {word: facts for word, facts, _ in counts} == Counter(indexed.replace("|", mark).split())
    assert {(f"{mark}eq", 30, 90), (f"{mark}new", 30, 30)} <= set(map(tuple, counts))
    assert not {f"{mark}old", f"{mark}rumour"} & {word for word, _, _ in counts}
