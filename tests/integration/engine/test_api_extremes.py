"""Values at the edge of their types, which a short random search seldom reaches."""

import hashlib

from tests.fakes.providers import say
from tests.support.stocked import SUBJECT, stocked_site

# It does not compress, so it is too long for an entry of a PostgreSQL index.
LONG = hashlib.shake_128().hexdigest(4000)
TIMES = ("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999999-23:59", "9999-12-31T23:59:59Z", -1e10, 1e18)
TEXTS = ("", " ", LONG, "\U0010ffff" * 200, "'\"%_\\*:(&|!", "ﬃ" * 200, "9" * 400, "1e999999999")
NUMBERS = (10**400, -1e308, 5e-324)


def requests(ids):
    def fact(source=None, **changes):
        given = {"subject": SUBJECT, "attribute": "voltage", "value": "1 V", **changes}
        return "POST", "/v1/facts", {"json": {**given, "source": {"system": "erp", **(source or {})}}}

    def get(path, **query):
        return "GET", f"/v1/{path}", {"params": query}

    def post(path, **body):
        return "POST", f"/v1/{path}", {"json": body}

    for time in TIMES:
        yield from (fact({"observed_at": time}), fact(valid_until=time), fact(retain_until=time))
        yield from (get("reports/escalations", since=time), get("reports/escalations", until=time))
    for text in TEXTS:
        yield from (fact(**{name: text}) for name in ("subject", "attribute", "value", "purpose"))
        yield from (fact({"record": text}), fact(acl=[text]))
        yield from (get("facts", q=text), get("facts/history", subject=text))
        yield get("facts", q="voltage", cursor=text)
        yield get(f"facts/{ids['fact']}/runs", cursor=text)
        yield post("runs", input=text, thread=text[:200])
    for value in (*NUMBERS, LONG):
        yield fact(value=value)
        edit = {"order_id": "742", "part_id": "P-17", "quantity": value}
        yield post(
            f"approvals/{ids['approval']}/decision", verdict="edit", digest=ids["digest"], arguments=edit
        )
    yield from (("PUT", f"/v1/quarantines/{kind}/{LONG}", {}) for kind in ("source", "run"))
    yield post(f"calls/{ids['call']}/resolve", happened=True, result=[*NUMBERS, *TEXTS])
    # What was stored has to be readable too.
    yield from map(get, ("facts", "conflicts", "runs", "approvals", "calls", "quarantines"))
    yield get("facts/history", subject=SUBJECT)


def test_no_extreme_value_ends_in_a_server_error(company, model):
    site, ids = stocked_site(company)
    model.script(say("Nothing to report."))
    failed = [
        f"{method} {path[:60]} {str(options)[:200]}"
        for method, path, options in requests(ids)
        if site.request(method, path, "operator", **options).is_server_error
    ]
    assert failed == []
    site.wait_until_idle()
