import json

import pytest

FACTS = [{"subject": "me", "attribute": "name", "value": "result", "source": "crm", "valid_for": "1d"}]


def site(oauth, **tool):
    tenant = {
        "sources": {"notes": {"mcp": {"url": "https://notes.example/mcp", "oauth": oauth}}},
        "tools": {"whoami": {"source": "notes", "effect": "read", **tool}},
        "memory": {"sources": {"crm": "authoritative"}},
    }
    return json.dumps({"version": 1, "tenants": {"north": tenant}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (site({"client_id": "sayso"}), "client_secret: this key is required. Add it, or set `sign_in`"),
        (site({"sign_in": "person", "client_secret": "${SECRET}"}), "required with `client_secret`"),
        (site({"sign_in": "person"}, facts=FACTS), "nothing from a person's own account may be remembered"),
    ],
    ids=["no secret", "no client", "personal facts"],
)
def test_a_sign_in_that_cannot_work_or_would_leak_is_refused(refusal, text, message):
    (problem,) = refusal(text)
    assert message in problem


def test_the_tenants_own_account_may_give_facts(load):
    assert not load(site({"sign_in": "tenant"}, facts=FACTS)).tenants["north"].is_confidential("whoami")
