"""Signing on through npm's oidc-provider, in Chromium and over plain HTTP, on PostgreSQL and Redis."""

import json
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest
from playwright.sync_api import expect

from tests.integration.console.support import link_for, words_of
from tests.support import npm
from tests.support.approving import bought, park
from tests.support.browsing import PATIENCE_MS, PHONE, go, press, sees
from tests.system.sign_in.hosted import consent

SECRET = "a+secret/with:100%~signs="
ANA = {"email": "Ana@Example.com", "email_verified": True}
PEOPLE = {"colleague": {"email": "ana@example.COM"}}


@pytest.fixture
def deployment(deployments):
    shared = deployments("distributed")
    shared.start()
    return shared


@pytest.fixture(scope="module")
def issuer(deployments):
    callback = f"{deployments('distributed').url}/console/oidc/callback"
    script = Path(__file__).with_name("provider.mjs")
    command = ["node", script, npm.install("oidc-provider", "9.16.1"), callback, SECRET]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:
        address = node.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:")
        yield address


@pytest.fixture
def site(company, issuer):
    company.change(
        oidc={"issuer": issuer, "client_id": "sayso", "client_secret": SECRET, "groups_claim": "groups"}
    )
    return company.site(people=PEOPLE, oidc={"groups": {"Buyers": "purchasing"}})


@pytest.fixture
def visitor(deployment):
    with httpx2.Client(base_url=f"{deployment.url}/console", trust_env=False, timeout=60) as client:
        yield client


def answer_for(visitor, claims, **query):
    """Begin, log in at the provider, and return the address that it sends the browser back to."""
    return consent(visitor.get("/oidc/start", params=query).headers["location"], json.dumps(claims))


def assert_refused(visitor, response, reason):
    assert response.status_code == 401
    assert reason in words_of(response)
    assert visitor.get("/runs").status_code == 401


def test_a_buyer_by_group_signs_on_approves_and_switches_tenants(company, site, model, browser, follow):
    south = company.site(people={"supervisor": {"email": "ana@example.com"}})
    company.site()
    run, approval = park(site, model)
    with browser.new_context(**PHONE) as context:
        context.set_default_timeout(PATIENCE_MS)
        page, wanted = context.new_page(), f"{site.deployment.url}/console/approvals/{approval['id']}"
        page.goto(wanted)
        page.get_by_role("link", name="Sign in with single sign-on").click()
        page.locator("[name=login]").fill(json.dumps(ANA | {"groups": ["Buyers", "ops"]}))
        page.locator("[name=password]").fill("any")
        press(page, "Sign-in")
        press(page, "Continue")
        page.wait_for_url(wanted)
        assert not [each for each in context.cookies() if each["name"].startswith("sayso_sign_on")]
        expect(page.get_by_role("link", name="Queues")).to_have_count(0)
        press(page, "Approve")
        assert site.finished(run)["stop_reason"] == "accepted"
        assert len(bought(site)) == 1

        go(page, "Runs")
        second_tab = context.new_page()
        second_tab.goto(f"{site.deployment.url}/console/runs")
        page.get_by_title("Switch tenant").click()
        sees(page, f"{south.name}, as supervisor")
        expect(page.get_by_role("main").get_by_role("button")).to_have_count(2)
        press(page, south.name)
        for tab in (page, second_tab):
            expect(tab.locator(".who")).to_contain_text(f"supervisor{south.name}")
        assert page.goto(wanted).status == 404
        expect(page.get_by_role("main").get_by_role("link", name="Switch tenant")).to_be_visible()
        press(page, "Sign out")
        sees(page, "Sign in with single sign-on")

    by_link = follow(link_for(site, "colleague"))
    expect(by_link.locator(".who")).to_have_text(f"colleague{site.name}")


def test_an_answer_works_once_and_only_in_the_browser_that_asked(company, site, visitor):
    url = visitor.get("/oidc/start").headers["location"]
    query = parse_qs(urlsplit(url).query)
    assert query["code_challenge_method"] == ["S256"]
    assert len({query[name][0] for name in ("state", "nonce", "code_challenge")}) == 3
    first, second = consent(url, json.dumps(ANA)), answer_for(visitor, ANA)
    states = [parse_qs(urlsplit(each).query)["state"][0] for each in (first, second)]

    with httpx2.Client(base_url=visitor.base_url, trust_env=False, timeout=60) as other:
        assert_refused(other, other.get(first), "began in another browser")
        # With its own state, another browser still lacks the code's PKCE verifier.
        own = parse_qs(urlsplit(other.get("/oidc/start").headers["location"]).query)["state"][0]
        assert_refused(
            other,
            other.get(answer_for(visitor, ANA).replace("state=", f"state={own}&was=")),
            "no valid answer",
        )
    for wrong in ("", "é", states[0][:-1], states[0] + "0"):
        assert_refused(visitor, visitor.get(first.replace(states[0], wrong)), "Start again")

    cookies = "; ".join(f"{name}={value}" for name, value in visitor.cookies.items())
    assert [visitor.get(each).status_code for each in (first, second)] == [303, 303]
    assert f"colleague {site.name}" in words_of(visitor.get("/runs"))
    visitor.cookies.clear()
    assert_refused(visitor, visitor.get(first, headers={"Cookie": cookies}), "no valid answer")
    assert parse_qs(urlsplit(first).query)["code"][0] not in company.log
    assert SECRET not in company.log


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"email_verified": False}, "verified"),
        ({"email_verified": None}, "verified"),
        ({"email": "<b>bo</b>@example.com", "groups": ["Buyers"]}, "the address <b>bo</b>@example.com"),
        ({"spoil": {"nonce": "another"}}, "no valid answer"),
        ({"spoil": {"nonce": None}}, "no valid answer"),
        ({"spoil": {"aud": "another"}}, "no valid answer"),
        ({"spoil": {"iss": "http://127.0.0.1/another"}}, "no valid answer"),
        ({"spoil": {"exp": 1_000_000_000}}, "no valid answer"),
        ({"spoil": {"sub": "not whom userinfo is about"}}, "no valid answer"),
        ({"spoil": {"signer": "other"}}, "no valid answer"),
        ({"spoil": {"signer": "none"}}, "no valid answer"),
        ({"spoil": "omit"}, "no valid answer"),
    ],
)
def test_a_wrong_answer_signs_nobody_in(site, visitor, changes, reason):
    assert_refused(visitor, visitor.get(answer_for(visitor, ANA | changes)), reason)


def test_claims_in_the_id_token_are_enough(site, visitor):
    """As from Entra ID. This also shows that the provider's `spoil` alone breaks nothing."""
    claims = {"email": "ana@example.com", "xms_edov": True, "groups": []}
    assert visitor.get(answer_for(visitor, {"spoil": claims})).status_code == 303


@pytest.mark.parametrize(
    "to",
    ["//127.0.0.1:1/console/", "http://127.0.0.1:1/console/", "/console.test", "/console/" + "x" * 5000],
    ids=range(4),
)
def test_signing_on_returns_only_to_the_console(site, visitor, to):
    assert visitor.get(answer_for(visitor, ANA, to=to)).headers["location"] == "/console/"


def test_a_provider_that_declines_is_down_or_is_misconfigured_leaves_links_working(
    company, site, issuer, visitor
):
    declined = answer_for(visitor, ANA).replace("code=", "error=access_denied&was=")
    assert_refused(visitor, visitor.get(declined), "did not let you in")
    company.change(oidc={"client_secret": "not the secret"})
    assert_refused(visitor, visitor.get(answer_for(visitor, ANA)), "no valid answer")
    for wrong in (f"{issuer}/", f"{site.deployment.url}/no-provider"):
        company.change(oidc={"issuer": wrong})
        assert_refused(visitor, visitor.get("/oidc/start"), "no valid answer")
    for cause in ("invalid_client", "does not match", "404"):
        assert cause in company.log
    visitor.post("/sign-in", data={"key": link_for(site, "buyer").partition("key=")[2]})
    assert visitor.get("/runs").status_code == 200
