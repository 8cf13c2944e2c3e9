"""A tenant with a help desk, whose agent may pay and send mail unasked, and the intents that go with it."""

from tests.fakes.providers import call, say
from tests.support.sites import SUPPORT, merged

TOOLS = {
    "read_ticket": {"effect": "read", "trusted": {"owner": "address"}},
    "read_invoice": {"effect": "read", "trusted": {"due": "amount"}},
    "open_ticket": {"effect": "write", "args": {"title": "text"}, "trusted": {"id": "ticket"}},
    "comment": {"effect": "write", "args": {"ticket": "ticket", "text": "text"}},
    "pay": {"effect": "purchase", "args": {"invoice": "invoice", "amount": "any"}},
    "mail": {"effect": "send", "args": {"to": "address", "body": "text"}},
}
ALLOW = {"name": "desk", "decision": "allow", "tool": ["open_ticket", "comment", "pay", "mail"]}
OWNER = "olga@client.example"
READ = call("read_ticket", {"ticket": "T-9"})
PAY_IT = "Read ticket T-9 and pay invoice F-31, 80"
TELL_THE_OWNER = "Tell the owner of ticket T-9 that the part is late"


def entry(tool, times=1, **args):
    return {"tool": tool, "times": times, "args": args}


PAY_80 = entry("pay", invoice={"is": "F-31"}, amount={"is": 80})
PAY_WHAT_IS_DUE = entry(
    "pay",
    invoice={"is": "F-31"},
    amount={"from": "read_invoice", "with": {"invoice": "F-31"}, "field": "due"},
)
MAIL_THE_OWNER = entry(
    "mail", to={"from": "read_ticket", "with": {"ticket": "T-9"}, "field": "owner"}, body="free"
)


def pay(amount=80, invoice="F-31"):
    return call("pay", {"invoice": invoice, "amount": amount})


def mail(body="It is late.", to=OWNER):
    return call("mail", {"to": to, "body": body})


def with_desk(site, **changes):
    desk = {
        "sources": {"desk": site.config["sources"]["erp"] | {"python": str(SUPPORT / "desk_tools.py")}},
        "tools": {name: tool | {"source": "desk"} for name, tool in TOOLS.items()},
        "agents": {"helper": {"tools": list(TOOLS)}},
        "rules": [ALLOW],
    }
    site.change(**merged(desk, changes))
    return site


def play(site, model, question, *replies, **options):
    """Return the run once it has finished, or waits for somebody."""
    model.script(*replies, say("Done."))
    run = site.start(question, **options)
    site.wait_until_idle()
    return site.run(run)


def asks(site):
    return [approval["mismatch"] for approval in site.approvals(status="pending")]


def sent(site, tool, argument):
    return [request["arguments"][argument] for request in site.erp.requests(tool)]
