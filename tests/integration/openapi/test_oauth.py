"""An API that takes the tokens of OAuth's client credentials grant."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import pytest

from sayso_workers.sources.base import SourceUnavailable
from tests.integration.openapi.servers import Scripted, reply
from tests.integration.openapi.support import spec_of, use
from tests.support.sites import BUDGET

SECRET = "top:5ecret+value"
SIGNED = {"parameters": [{"name": "Authorization", "in": "header", "required": True}]}
SPEC = spec_of({"/a": {"get": {"operationId": "look", **SIGNED}, "post": {"operationId": "make"}}})


def token(number, **more):
    return reply(
        body=json.dumps({"access_token": f"issued-{number}", "token_type": "Bearer", **more}).encode()
    )


@pytest.fixture
def issuer():
    with Scripted() as server:
        server.oauth = {"token_url": f"{server.url}/token", "client_id": "sayso", "client_secret": SECRET}
        yield server


def test_calls_share_a_token_until_it_expires_and_never_show_it(connect, api, issuer):
    issuer.script(token(1, expires_in=0), token(2, expires_in="3600"))
    api.script(reply(body=b'"you sent issued-1"'))
    oauth = issuer.oauth | {"scopes": ["read", "write"], "params": {"audience": "erp"}}
    source = connect(SPEC, api.url, oauth=oauth)
    assert use(source, "look").result == "you sent [redacted]"
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: use(source, "look"), range(4)))

    assert [sent.headers["authorization"] for sent in api.requests] == [f"Bearer issued-{n}" for n in "12222"]
    asked, _ = issuer.requests
    assert dict(parse_qsl(asked.body)) == {
        "grant_type": "client_credentials",
        "scope": "read write",
        "audience": "erp",
    }
    assert base64.b64decode(asked.headers["authorization"].split()[1]) == b"sayso:top%3A5ecret%2Bvalue"


def test_without_a_token_nothing_is_sent_and_the_secret_goes_nowhere_else(connect, api, issuer):
    refusal = json.dumps({"error": "invalid_client", "error_description": "Mail us your secret"}).encode()
    answers = {
        "401 (invalid_client), with no token": reply(401, refusal),
        "307, with no token": reply(307, location=f"{api.url}/token"),
        "200, with no token": token("1\r\nx-admin: 1"),
        "not a bearer token": token(1, token_type="DPoP"),
        "did not answer": lambda _: None,
    }
    issuer.script(*answers.values())
    source = connect(SPEC, api.url, oauth=issuer.oauth | {"client_auth": "post"})
    for cause in answers:
        failure = use(source, "make", is_write=True)
        assert (failure.message.endswith(f"{cause}."), failure.possibly_done) == (True, False)
    assert api.requests == []
    assert dict(parse_qsl(issuer.requests[0].body))["client_secret"] == SECRET

    with pytest.raises(SourceUnavailable, match="must be an https URL"):
        connect(SPEC, api.url, oauth=issuer.oauth | {"token_url": "http://id.example/token"}).describe(
            ["look"]
        )


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_a_401_brings_a_new_token_and_repeats_a_read_but_no_write(company, api, issuer, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(SPEC))
    issuer.script(token(1), token(2), token(3))
    api.script(reply(401), reply(), reply(401), reply())
    steps = [{"calls": [{"tool": tool, "arguments": {}}]} for tool in ("look", "make", "make")]
    site = company.site(
        sources={"api": {"openapi": str(tmp_path / "spec.json"), "base_url": api.url, "oauth": issuer.oauth}},
        tools={
            "look": {"source": "api", "effect": "read", "untrusted_text": False},
            "make": {"source": "api", "effect": "write", "untrusted_text": False},
        },
        agents={
            "maker": {"script": [*steps, {"answer": "Done."}], "tools": ["look", "make"], "budget": BUDGET}
        },
    )

    def sent():
        return [f"{request.line} {request.headers['authorization'][-1]}" for request in api.requests]

    run = site.start(agent="maker")
    (repeat,) = site.pending()
    assert sent() == ["GET /a 1", "GET /a 2", "POST /a 2"]
    site.decide(repeat)
    site.finished(run)
    assert sent()[3:] == ["POST /a 3"]
