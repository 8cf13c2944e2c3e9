"""What a question finds."""

from sayso_memory import service, store
from sayso_memory.models import readers_of
from sayso_memory.search.ranking import recall
from tests.integration.memory.conftest import Bank

PLANT = [
    ("equipment:eq-19", "voltage", "380 V"),
    ("equipment:eq-19", "localização", "Estação de Tratamento"),
    ("equipment:eq-190", "voltage", "440 V"),
    ("equipment:eq-20", "voltage", "220 V"),
    ("equipment:eq-20", "power", "19 kW"),
    ("equipment:eq-30", "feeds", "eq-190"),
    ("supplier:bombas-são-joão", "contact", "Conceição"),
]


def stock(bank):
    bank.put_all(bank.claim(value, subject=subject, attribute=name) for subject, name, value in PLANT)


def test_an_id_or_a_question_finds_its_facts_however_it_is_spelled(bank):
    stock(bank), stock(Bank(bank.ledger))
    for text in ("EQ-19", "eq19", "Eq_19?", "(EQ\N{EN DASH}19)"):
        assert set(bank.values(text)) == {"380 V", "Estação de Tratamento"}
    for text, best in [
        ("What's the voltage of EQ 19, please?", "380 V"),
        ("Qual é a LOCALIZACAO do EQ-19?", "Estação de Tratamento"),
        ("o que há nas estações?", "Estação de Tratamento"),
        ("quem atende na bomba Sao Joao", "Conceição"),
        ("Tell me about EQ-190", "440 V"),
        ("which runs on 440V", "440 V"),
        ('\' "voltage" AND NOT (eq-20:*) & | ! \\ NEAR/2 ^ % \x00 \ud800', "220 V"),
    ]:
        assert bank.values(text)[0] == best
    assert bank.values("EQ-21") == bank.values("?! the") == bank.values("") == []


def test_the_longest_question_still_finds_what_its_middle_asks(bank):
    stock(bank)
    noise = " ".join(f"x{number}y" for number in range(4500))
    assert bank.values(f"{noise} voltage of eq-190? {noise.upper()}")[0] == "440 V"


def test_common_words_find_old_and_visible_facts_behind_many_others(bank, monkeypatch):
    monkeypatch.setattr(store, "GENERATION", 55)
    monkeypatch.setattr(service, "BATCH", 20)

    def put(name, value, count, **fields):
        bank.put_all(
            bank.claim(value, subject=f"{name}-{n}", attribute="kind", **fields) for n in range(count)
        )

    put("a", "pump open", 1), put("b", "pump", 700, readers=readers_of(["hr"]))
    put("c", "obsolete", 120), put("d", "obsolete pump", 1), put("e", "pump", 300, readers=readers_of(["hr"]))
    assert set(bank.values("pumps")) == {"pump open", "obsolete pump"}
    assert bank.values("Which pumps are obsolete?", "hr")[0] == "obsolete pump"


def test_recall_names_what_it_rejected_as_expired_unless_that_is_hidden(bank):
    stock(bank)
    expired = bank.put("obsolete", attribute="model", valid_until=bank.now - 1).fact
    bank.put("secret", attribute="owner", valid_until=bank.now - 1, readers=readers_of(["hr"]))
    bank.put("other", subject="equipment:eq-77", attribute="owner", valid_until=bank.now - 1)
    with bank.ledger.read(bank.tenant_id) as tx:
        recalled = recall(tx, bank.reader(), "Which model is EQ-19?")
    assert (len(recalled.found), recalled.expired) == (2, [expired.id])


def test_a_weaker_sources_words_recall_the_stronger_fact(bank):
    bank.put("380 V"), bank.put("220 V", "guess")
    assert bank.values("220 V") == ["380 V"]


def test_of_facts_that_match_equally_well_the_more_trusted_come_first(bank):
    for system in ("guess", "erp", "notes"):
        bank.put(system, system, attribute=f"by {system}")
    assert bank.values() == ["erp", "notes", "guess"]
    assert bank.values(limit=1) == ["erp"]
    assert bank.values("EQ-19 guess")[0] == "guess"
