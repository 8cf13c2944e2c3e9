"""A visitor with no browser, and a tenant that has one of everything that the console shows."""

import html
import re
from types import SimpleNamespace

from sayso.db import outbox, pins
from sayso.models import Contract
from sayso.runtime import Runtime
from sayso.slack.notices import body_of
from sayso_orchestrator.console import sessions
from tests.fakes.providers import call, refuse, say
from tests.support import memory
from tests.support.approving import PURCHASE
from tests.support.waiting import eventually

MARKUP = "</textarea></title>\"'><img src=x id=planted>{{ 7*7 }}\u202e"


def link_for(site, person):
    settings = site.deployment.settings.model_copy(update={"public_url": site.deployment.url})
    runtime = Runtime.open(settings)
    try:
        return sessions.new_link(runtime, runtime.actor(site.name, person))
    finally:
        runtime.close()


def redeem(deployment, link, **headers):
    response = deployment.http.post(
        "/console/sign-in", data={"key": link.partition("key=")[2]}, headers=headers
    )
    deployment.http.cookies.clear()
    return response


def words_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


class Visitor:
    def __init__(self, site, person, link=None, secret=None):
        self._http = site.deployment.http
        self.secret = (
            secret or redeem(site.deployment, link or link_for(site, person)).cookies["sayso_session"]
        )
        self.csrf = re.search(r'name="csrf" value="(\w+)"', self.get("/runs").text)[1]

    def request(self, method, path, headers=None, **options):
        headers = {"Cookie": f"sayso_session={self.secret}", **(headers or {})}
        response = self._http.request(method, f"/console{path}", headers=headers, **options)
        self._http.cookies.clear()
        return response

    def get(self, path, **params):
        return self.request("GET", path, params=params or None)

    def post(self, path, headers=None, **form):
        return self.request("POST", path, headers, data={"csrf": self.csrf, **form})

    def read(self, path, **params):
        response = self.get(path, **params)
        assert response.status_code == 200, words_of(response)
        return words_of(response)


def troubled_site(company, model, slack, text):
    """`text` is in everything that a person, a model or a tool wrote."""
    slack.add_user("U09")
    site = company.slack_site(slack, memory=memory.MEMORY)
    with site.deployment.ledger.write(site.name) as tx:
        pins.observe(tx, "erp", "close_order", Contract(f"Closes it. {text}", {"type": "object"}))
    model.script(
        say(f"All is well. {text}"),
        refuse(),
        call("order_part", PURCHASE | {"part_id": text}),
        call("add_note", {"order_id": "742", "text": text}),
        say("Noted."),
    )
    answered, blocked = site.ask(f"How are things? {text}"), site.ask(f"Say something rude. {text}")
    waiting = site.reaches(site.start(f"Buy it. {text}"), "waiting")
    site.erp.switch("crash", "add_note")
    in_doubt = site.reaches(site.start(f"Note it. {text}"), "waiting")
    site.wait_until_idle()
    slack.fail_next("chat.postMessage", error="not_in_channel")
    with site.deployment.ledger.write(site.name) as tx:
        outbox.put(tx, "greeting", outbox.Address("C01"), body_of("Good morning."))
    (message,) = eventually(lambda: site.get("/v1/messages")["items"], "an undeliverable message")
    fact = memory.store(site, f"380 V {text}", "erp", subject=f"pump {text}")
    memory.store(site, "220 V", "survey", subject=f"pump {text}")
    return SimpleNamespace(
        site=site,
        answered=answered,
        blocked=blocked,
        waiting=waiting,
        in_doubt=in_doubt,
        ids={
            "run_id": waiting["id"],
            "approval_id": site.pending()[0]["id"],
            "call_id": site.unknown_calls()[0]["id"],
            "message_id": message["id"],
            "fact_id": fact.id,
            "conflict_id": site.get("/v1/conflicts")["items"][0]["id"],
        },
    )
