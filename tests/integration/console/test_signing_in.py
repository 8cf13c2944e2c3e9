"""Links, and the sessions that they open."""

import re
from concurrent.futures import ThreadPoolExecutor

from tests.integration.console.support import Visitor, link_for, redeem, words_of


def test_a_link_from_the_command_line_signs_in_once_however_many_race_for_it(site):
    deployment = site.deployment
    link = deployment.sayso("console", "--tenant", site.name, "--person", "buyer").stdout.strip()
    preview = link.removeprefix("http://127.0.0.1:8000")
    assert "Continue as buyer" in words_of(deployment.http.get(preview))
    assert redeem(deployment, link, Origin="https://elsewhere.example").status_code == 403

    with ThreadPoolExecutor(4) as pool:
        first, *late = sorted(
            pool.map(lambda _: redeem(deployment, link), range(4)), key=lambda r: r.status_code
        )
    assert [each.status_code for each in (first, *late)] == [303, 401, 401, 401]
    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(first.headers["set-cookie"].split("; "))
    assert "has been used" in words_of(deployment.http.get(preview))
    kept = str(deployment.sql("SELECT * FROM console_sessions")) + deployment.log
    assert first.cookies["sayso_session"] not in kept
    assert link.partition("key=")[2] not in kept


def test_links_and_sessions_expire_and_neither_passes_for_the_other(site):
    visitor, link = Visitor(site, "supervisor"), link_for(site, "supervisor")
    assert redeem(site.deployment, f"key={visitor.secret}").status_code == 401
    assert (
        visitor.request("GET", "/runs", {"Cookie": f"sayso_session={link.partition('key=')[2]}"}).status_code
        == 401
    )
    site.deployment.move_clock(11 * 60)
    assert redeem(site.deployment, link).status_code == 401
    assert visitor.get("/runs").status_code == 200
    site.deployment.move_clock(12 * 3600)
    assert visitor.get("/runs").status_code == 401


def test_a_session_has_todays_roles_and_ends_with_its_person_or_on_signing_out(site):
    operator, buyer = Visitor(site, "operator"), Visitor(site, "buyer")
    assert operator.get("/queues").status_code == 200
    site.change(people={"operator": {"roles": ["maintenance"]}})
    assert operator.get("/queues").status_code == 403
    site.change(people={"operator": None})
    assert operator.get("/runs").status_code == 401
    assert buyer.post("/sign-out").status_code == 303
    assert buyer.get("/runs").status_code == 401


def test_someone_elses_link_asks_before_it_replaces_a_session(site):
    buyer = Visitor(site, "buyer")
    own, other = (buyer.get(link_for(site, name).partition("/console")[2]) for name in ("buyer", "colleague"))
    assert "data-send-at-once" in own.text
    assert "data-send-at-once" not in other.text
    assert "It ends your session as buyer" in words_of(other)


def test_slack_gives_a_link_only_in_a_commands_private_reply(company, slack):
    site = company.slack_site(slack)
    reply = slack.command("U02", "Console").json()
    assert reply.get("response_type", "ephemeral") == "ephemeral"
    link = re.fullmatch(rf"<(.+)\|{site.name}>", reply["blocks"][1]["text"]["text"])[1]
    assert link.startswith(f"{site.deployment.url}/console/")
    assert f"buyer {site.name}" in Visitor(site, None, link).read("/runs")

    assert "sign-in" not in str(slack.command("U77", "console").json())
    slack.mention("U02", "console")
    site.wait_until_idle()
    assert not site.deployment.sql(
        "SELECT 1 FROM console_sessions WHERE tenant = :t AND kind = 'link'", t=site.name
    )
    assert site.get("/v1/runs")["items"] == []
