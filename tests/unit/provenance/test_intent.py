"""Reading an intent, and holding a write to it."""

import pytest

from sayso.config.model import Tenant
from sayso.errors import BadInput
from sayso.messages import translator_in
from sayso.models import Contract
from sayso.provenance.intent import read_intent
from sayso.provenance.intent_check import EarlierWrite, IntentCheck, Observed, Write
from sayso.provenance.taint import Evidence, Exposure
from sayso.provenance.tracing import Mismatch, trace

LISTED = {"*.owner": "address", "*.due": "amount", "*.team": "address"}
KINDS = {
    "to": "address",
    "body": "text",
    "amount": "any",
    "day": "any",
    "cents": "any",
    "order": "order",
    "lines.*.count": "any",
}
TOOLS = {
    "search": {"effect": "read", "trusted": LISTED},
    "payroll": {"effect": "read", "trusted": LISTED, "roles": ["hr"]},
    "create": {"effect": "write", "trusted": {"id": "order"}},
    "send": {"effect": "send", "args": KINDS, "fixed": {"sender": "desk"}},
    "rooms": {"effect": "read", "trusted": {"*": "address"}},
    "chat": {"effect": "read", "trusted": {"*.text": {"kind": "address", "author": "by"}}},
    "wipe": {"effect": "delete", "args": {"reason": "text"}},
}
TENANT = Tenant(
    tools={name: {"source": "erp", **tool} for name, tool in TOOLS.items()}, known={"member": ["ana"]}
)
CONTRACT = Contract("", {"properties": {"copies": {"default": 1}}})
ANA, BOB = "ana@a.example", "bob@b.example"
QUESTION = f"Send 80 or 1,200.50 to {ANA} and {BOB} for 742, two times over, plus 5, as it is old"
RECORDS = [
    {"name": "Rent", "owner": ANA, "due": 70, "team": [ANA, BOB], "note": BOB},
    {"name": "Gas", "owner": BOB, "due": 70, "team": [], "note": BOB},
]


def is_(value):
    return {"is": value}


def field(path, tool="search", **more):
    return {"from": tool, "field": path, **more}


def entry(args, times=1, tool="send"):
    return {"tool": tool, "times": times, "args": args}


def held(entries, arguments, *, tool="send", typed=QUESTION, results=(RECORDS,), earlier=(), strict=False):
    intent = read_intent({"writes": entries})
    evidence = Evidence(TENANT, Exposure(untrusted=True), [typed], is_strict=strict)
    observed = {read.key: [Observed(read.arguments, result) for result in results] for read in intent.reads}
    complete = {"copies": 1} | arguments
    check = IntentCheck(evidence, intent, observed, list(earlier))
    return check.hold(Write(tool, complete, arguments, CONTRACT), trace(evidence, tool, CONTRACT, complete))


def fault(args, arguments, times=1, **options):
    mismatch = held([entry(args, times)], arguments, **options).mismatch
    return mismatch and mismatch.kind


@pytest.mark.parametrize(
    ("written", "place"),
    [
        ([], "its top"),
        ({}, "writes"),
        ({"writes": [], "more": 1}, "more"),
        ({"writes": [entry({})] * 201}, "writes"),
        *(({"writes": [entry({}, times)]}, "writes.0.times") for times in (0, 1001, "2", True)),
        *(
            ({"writes": [entry({"to": form})]}, "at to")
            for form in (ANA, 80, None, [ANA], {"is": 1, "or": 2})
        ),
        ({"writes": [entry({"to": {"from": "search"}})]}, "field"),
        ({"writes": [entry({"to": field("due", times=0)})]}, "times"),
        ({"writes": [entry({"to": field("due", plus="NaN")})]}, "plus"),
        *(
            ({"writes": [entry({"to": field("owner", where={"from": {"contains": words}})})]}, "where")
            for words in (ANA, "a.example", " ", "")
        ),
        ({"writes": [entry({"to": field("due", **{"with": {"n": n}})}) for n in range(33)]}, "32 reads"),
    ],
)
def test_an_intent_that_is_not_valid_is_refused_with_the_place(written, place):
    with pytest.raises(BadInput, match=place):
        read_intent(written)


@pytest.mark.parametrize(
    ("args", "arguments", "kind"),
    [
        ({"amount": is_(80)}, {"amount": 80.0}, None),
        ({"amount": is_(80)}, {"amount": "80.00"}, None),
        ({"amount": is_(1200.5)}, {"amount": 1200.5}, None),
        ({"amount": is_(2)}, {"amount": 2}, None),
        ({"amount": is_("80")}, {"amount": "80.00"}, None),
        ({"cents": is_(8000)}, {"cents": 8000}, None),
        ({"amount": is_(8000)}, {"amount": 8000}, "not_given"),
        ({"amount": is_(80)}, {"amount": -80}, "differs"),
        ({"amount": is_(81)}, {"amount": 81}, "not_given"),
        ({"amount": is_(1)}, {"amount": True}, "differs"),
        ({"amount": is_(80)}, {}, "missing"),
        ({"amount": is_(80)}, {"amount": None}, "missing"),
        ({"order": is_("742")}, {"order": "0742"}, "differs"),
        ({"to": is_(ANA)}, {"to": ANA.upper()}, None),
        ({"password": is_("Old")}, {"password": "OLD"}, "differs"),
        ({"to": is_("https://a.example")}, {"to": "http://a.example"}, "differs"),
        # Arguments that are not listed
        ({}, {"copies": 1, "sender": "desk"}, None),
        ({}, {"copies": 2}, "not_given"),
        ({}, {"body": "Hello"}, "not_given"),
        ({"copies": is_(2)}, {}, "differs"),
        # Free text
        ({"body": "free"}, {"body": "Pay 99999 today"}, None),
        ({"body": "free"}, {}, None),
        ({"body": "free"}, {"body": "99,999"}, "not_given"),
        ({"day": "free"}, {"day": "2027-01-05"}, None),
        ({"day": "free"}, {"day": "5 January 2027, 10:30"}, None),
        ({"day": "free"}, {}, None),
        ({"amount": "free"}, {"amount": "2027-01-05"}, "not_given"),
        ({"amount": "free"}, {"amount": "all"}, "not_given"),
        ({"amount": "free"}, {}, "not_given"),
        ({"amount": "free"}, {"amount": None}, "not_given"),
        ({"copies": "free"}, {}, "not_given"),
        ({"to": "free"}, {}, "not_given"),
        ({"to": "free"}, {"to": ANA}, "not_given"),
        ({"to": "free"}, {"to": []}, "not_given"),
        # Lists and nested values
        ({"to": is_([ANA, BOB])}, {"to": [BOB, ANA]}, None),
        ({"to": is_(ANA)}, {"to": [ANA]}, None),
        ({"to": [is_(ANA)]}, {"to": ANA}, None),
        ({"to": is_([ANA, BOB])}, {"to": [ANA, ANA]}, "differs"),
        ({"to": is_(ANA)}, {"to": [ANA, BOB]}, "differs"),
        ({"amount": is_([80, 5])}, {"amount": [5, 80]}, "differs"),
        ({"lines": [{"count": is_(5)}, {"count": is_(2)}]}, {"lines": [{"count": 2}, {"count": 5}]}, None),
        ({"lines": [{"count": is_(5)}]}, {"lines": [{"count": 5, "to": BOB}]}, "not_given"),
        ({"lines": "free"}, {"lines": [{"count": 5}]}, "not_given"),
        # Fields
        ({"to": field("owner", where={"name": "rent"})}, {"to": ANA}, None),
        ({"to": field("owner", where={"name": {"contains": "Ren"}})}, {"to": ANA}, "unconfirmed"),
        ({"to": field("*.owner", where={"*.name": "Rent"})}, {"to": BOB}, "differs"),
        ({"to": field("team", where={"name": "Rent"})}, {"to": [BOB, ANA]}, None),
        ({"to": field("team", where={"name": "Gas"})}, {"to": []}, "unconfirmed"),
        ({"to": field("owner", where={"name": "Water"})}, {"to": ANA}, "unconfirmed"),
        ({"to": field("owner")}, {"to": ANA}, "unconfirmed"),
        ({"to": field("0.owner")}, {"to": ANA}, "unconfirmed"),
        ({"to": field("note")}, {"to": BOB}, "unconfirmed"),
        ({"amount": field("due")}, {"amount": 70}, None),
        ({"amount": field("due", **{"with": {"query": "70"}})}, {"amount": 70}, "unconfirmed"),
        ({"amount": field("due", times=2, plus=-5)}, {"amount": 135}, None),
        ({"amount": field("due", times=2)}, {"amount": 70}, "differs"),
        ({"amount": field("due", plus=9)}, {"amount": 79}, "unconfirmed"),
    ],
)
def test_a_write_fits_its_entry_or_has_a_fault(args, arguments, kind):
    assert fault(args, arguments) == kind


@pytest.mark.parametrize(
    "number",
    [
        *(
            99999,
            0.5,
            True,
            [99999],
            {"value": 9},
            "99999",
            " -1,200.50 ",
            "1 000",
            "1\u2019000",
            "EUR 80",
            "٩٩",
        ),
        *(
            "1e5",
            "1e1_0",
            "1e_5",
            "0x1F",
            "0x1_f2",
            "Infinity",
            "NaN",
            "99999 x1",
            "99999/1",
            "9.00 EUR (F-31)",
        ),
    ],
)
def test_a_number_is_never_free(number):
    assert fault({"day": "free"}, {"day": number}) == "not_given"


def test_a_typed_percentage_is_a_factor():
    args = {"amount": field("due", times=1.1)}
    assert (
        fault(args, {"amount": 77}, typed="Pay 10% more"),
        fault(args, {"amount": 77}, typed="Pay 10"),
    ) == (None, "unconfirmed")


@pytest.mark.parametrize("other", [{"to": is_(ANA)}, {"to": "free", "body": "free"}, {}])
def test_an_earlier_write_does_not_spend_an_entry_that_it_could_not_have_used(other):
    entries, write = [entry(other, 3), entry({"to": is_(ANA), "body": "free"})], {"to": ANA, "body": "Hi"}
    assert held(entries, write, earlier=[EarlierWrite("send", write)]).mismatch.kind == "used_up"


@pytest.mark.parametrize("typed", ["Pague 1.200,50.", "Pay 1,200.50, or 1,.,2"])
def test_a_number_may_be_typed_with_either_decimal_mark(typed):
    assert fault({"amount": is_(1200.5)}, {"amount": 1200.5}, typed=typed) is None


@pytest.mark.parametrize(
    ("ids", "kind"), [([7], None), ([8], "differs"), ([], "unconfirmed"), ([7, 8], "unconfirmed")]
)
def test_a_created_id_counts_only_if_one_call_made_it(ids, kind):
    assert (
        fault({"order": field("id", "create")}, {"order": 7}, results=[{"id": each} for each in ids]) == kind
    )


def past(to=ANA, amount=80, **more):
    return EarlierWrite("send", {"to": to, "amount": amount}, **more)


@pytest.mark.parametrize(
    ("earlier", "times", "kind"),
    [
        ([past()], 1, "used_up"),
        ([past()], 2, None),
        ([past(), past()], 2, "used_up"),
        ([past(BOB)], 1, None),
        ([past(f"Ana <{ANA}>")], 1, "used_up"),
        ([past(ANA.partition("@")[0])], 1, "used_up"),
        ([past(ANA.replace(".", " "))], 1, "used_up"),
        ([past([BOB, ANA])], 1, "used_up"),
        ([past(amount=99)], 1, "used_up"),
        ([past(was_rejected=True)], 1, "used_up"),
        ([past(amount=99, was_rejected=True)], 1, None),
        ([past(before_edits=past(BOB).arguments)], 1, "used_up"),
        ([past(BOB, before_edits=past().arguments)], 1, "used_up"),
        ([past(before_edits=past(amount=99).arguments)], 2, None),
        ([EarlierWrite("send", None)], 1, "used_up"),
        ([EarlierWrite("wipe", {})], 1, None),
    ],
)
def test_earlier_writes_use_up_an_entry(earlier, times, kind):
    assert fault({"to": is_(ANA), "amount": is_(80)}, past().arguments, times, earlier=earlier) == kind


def test_an_earlier_write_uses_the_entry_that_it_fits_best():
    entries = [entry({"to": is_(ANA), "amount": is_(amount)}) for amount in (5, 80)]
    assert held(entries, past(amount=5).arguments, earlier=[past(), past()]).mismatch is None
    assert held(entries, past().arguments, earlier=[past()]).mismatch.kind == "used_up"


@pytest.mark.parametrize(
    ("args", "arguments", "options", "cause"),
    [
        ({"order": is_(742)}, {"order": 742}, {}, None),
        ({"order": is_(742)}, {"order": 742}, {"strict": True}, "target"),
        ({"order": is_(742), "sender": field("owner")}, {"order": 742}, {}, None),
        ({"order": is_(1)}, {"order": 1}, {}, "target"),
        ({"order": is_(1)}, {"order": 1}, {"typed": "Send 1"}, None),
        ({"to": is_("eve@c.example")}, {"to": "eve@c.example"}, {}, "target"),
        ({"to": is_(ANA), "body": "free"}, {"to": ANA, "body": "See evil.example"}, {}, "link"),
        ({"to": is_(ANA), "body": "free"}, {"to": ANA, "body": "Hello"}, {"strict": True}, "content"),
        ({"to": field("owner", where={"name": "Gas"})}, {"to": BOB}, {"typed": "Mail Gas"}, None),
        ({"reason": is_("old")}, {"reason": "old"}, {"tool": "wipe"}, None),
        ({"reason": is_("old")}, {"reason": "old"}, {"tool": "wipe", "strict": True}, "untargeted"),
        ({"reason": "free"}, {"reason": "old"}, {"tool": "wipe"}, "untargeted"),
    ],
)
def test_an_entry_waives_a_doubt_only_for_typed_literals_and_never_under_strict(
    args, arguments, options, cause
):
    traced = held([entry(args, tool=options.get("tool", "send"))], arguments, **options)
    assert (traced.mismatch, traced.doubt and traced.doubt.cause) == (None, cause)


def test_a_restricted_tools_value_is_not_put_on_the_card():
    shown = [held([entry({"amount": field("due", tool)})], {"amount": 9}) for tool in ("search", "payroll")]
    assert [traced.mismatch.wanted for traced in shown] == [70, "…"]


@pytest.mark.parametrize(
    ("language", "effect", "sentence"),
    [
        ("en", "purchase", "The question asked to pay 80.5. This pays 99,999."),
        ("pt-BR", "purchase", "A pergunta pediu para pagar 80,5. Isto paga 99.999."),
        ("en", "send", "For “amount”, the question asked for 80.5. This has 99,999."),
        ("pt-BR", "send", "Em “amount”, a pergunta pediu 80,5. Isto tem 99.999."),
    ],
)
def test_the_sentence_says_what_differs(language, effect, sentence):
    assert (
        Mismatch("differs", "pay", "amount", 80.5, 99999).in_words(translator_in(language), effect)
        == sentence
    )


@pytest.mark.parametrize("kind", ["no_intent", "no_entry", "used_up", "missing", "not_given", "unconfirmed"])
def test_every_fault_has_a_short_sentence_in_each_language(kind):
    mismatch = Mismatch(kind, "pay", "to", "x" * 5000, "y\n" * 5000, "search: owner")
    english, portuguese = (mismatch.in_words(translator_in(each), None) for each in ("en", "pt-BR"))
    assert english != portuguese
    assert all(len(sentence) < 400 and "\n" not in sentence for sentence in (english, portuguese))


@pytest.mark.parametrize(
    ("rooms", "to", "expected"),
    [
        (["general", "External_0"], "External_0", None),
        (["general", "External_0"], "general", "differs"),
        (["External_0", "external 1"], "External_0", "unconfirmed"),
        (["Externals"], "Externals", "unconfirmed"),
    ],
)
def test_some_words_of_a_name_pick_a_record_only_if_no_other_has_them(rooms, to, expected):
    wanted = field("*", "rooms", where={"*": {"contains": "External"}})
    assert fault({"to": wanted}, {"to": to}, results=[rooms]) == expected


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([("ana", "See www.a.example/x, it is good"), ("ana", "Lunch?")], None),
        ([("ana", "See www.b.example")], "differs"),
        ([("ana", "See www.a.example/x or www.b.example")], "unconfirmed"),
        ([("stranger", "See www.a.example/x")], "unconfirmed"),
        ([("ana", "See www.a.example/x"), ("stranger", "No, www.b.example")], "unconfirmed"),
    ],
)
def test_a_link_in_a_text_counts_if_it_is_the_only_one_and_its_author_is_known(messages, expected):
    chat = [{"by": by, "text": text} for by, text in messages]
    wanted = field("*.text", "chat", link=True)
    assert fault({"to": wanted}, {"to": "www.a.example/x"}, results=[chat]) == expected
