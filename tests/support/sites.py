"""One test's own tenants on a shared deployment, driven over HTTP as their people would."""

import itertools
import json
from pathlib import Path

from sayso.config.loading import load_config
from sayso.db import runs, tokens
from tests.support.chains import first_break
from tests.support.waiting import eventually

SUPPORT = Path(__file__).parent
BUDGET = {"max_steps": 12, "deadline": "2m", "max_cost": 0.5}
_numbers = itertools.count(1)


def merged(base, changes):
    """Maps merge, anything else replaces, and None removes."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    both = base | {key: merged(base.get(key), value) for key, value in changes.items()}
    return {key: value for key, value in both.items() if key not in changes or changes[key] is not None}


def usual_tenant(erp_folder):
    """Reads and notes are allowed, and a purchase goes to the buyer. `close_order` is not the agent's."""
    flow = {"budget": {"max_steps": 5, "deadline": "2m"}}
    effects = {"read_order": "read", "read_history": "read", "order_part": "purchase", "add_note": "write"}
    return {
        "people": {
            "supervisor": {"slack": "U01", "roles": ["maintenance"]},
            "buyer": {"slack": "U02", "roles": ["purchasing"]},
            "colleague": {"slack": "U03", "roles": ["maintenance"]},
            "operator": {"slack": "U09", "roles": ["ops"]},
        },
        "sources": {
            "erp": {"python": str(SUPPORT / "erp_tools.py"), "settings": {"folder": str(erp_folder)}}
        },
        "tools": {
            tool: {"source": "erp", "effect": effect, "untrusted_text": False}
            for tool, effect in (effects | {"close_order": "write"}).items()
        },
        "workflows": {
            "why-open": {
                "python": f"{SUPPORT / 'flows.py'}:why_open",
                "match": [r"why is (?:work )?order (?P<order_id>\w+) still open"],
                "tools": ["read_order", "read_history"],
                **flow,
            },
            "order-part": {
                "python": f"{SUPPORT / 'flows.py'}:order_part",
                "match": [r"^order the part for (?P<order_id>\w+)"],
                "tools": ["read_order", "order_part"],
                **flow,
            },
        },
        "agents": {"helper": {"model": "main", "tools": list(effects), "budget": BUDGET}},
        "rules": [{"name": "notes", "decision": "allow", "effect": "write"}],
        "approvers": {"default": {"role": "purchasing"}},
    }


class Erp:
    """The test's side of `erp_tools.py`."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)

    def requests(self, tool=None):
        log = self.folder / "requests.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [request for request in map(json.loads, lines) if tool in (None, request["tool"])]

    def store(self, name, value):
        (self.folder / f"{name}.json").write_text(json.dumps(value))

    def switch(self, fault, tool):
        """`stall`, `refuse` and `drop` come before the ERP acts; `hold` and `crash` come after."""
        (self.folder / f"{fault}-{tool}").touch()

    def restore(self, fault="*", tool="*"):
        for switch in self.folder.glob(f"{fault}-{tool}"):
            switch.unlink()

    def wait_until(self, state, tool):
        """`stalled` or `held`."""
        eventually((self.folder / f"{state}-{tool}").exists, f"{tool} to be {state}")


class Site:
    def __init__(self, company, folder):
        self.company = company
        self.deployment = company.deployment
        self.name = f"site-{next(_numbers)}"
        self.erp = Erp(folder / self.name)
        self.config = usual_tenant(self.erp.folder)
        self._tokens = {}

    def change(self, **changes):
        self.config = merged(self.config, changes)
        self.company.publish()

    def token(self, person):
        if person not in self._tokens:
            with self.deployment.ledger.write(self.name) as tx:
                self._tokens[person] = tokens.create(tx, person)
        return self._tokens[person]

    def request(self, method, path, person="supervisor", headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token(person)}", **(headers or {})}
        return self.deployment.http.request(method, path, headers=headers, **options)

    def get(self, path, person="operator", **params):
        return _checked(self.request("GET", path, person, params=params))

    def post(self, path, person="operator", **body):
        return _checked(self.request("POST", path, person, json=body))

    def start(self, text="What is going on?", person="supervisor", **body):
        return self.post("/v1/runs", person, input=text, **body)

    def ask(self, text="What is going on?", person="supervisor", **body):
        return self.finished(self.start(text, person, **body))

    def run(self, run):
        return self.get(f"/v1/runs/{run['id']}")

    def finished(self, run):
        return self.reaches(run, "finished")

    def reaches(self, run, status):
        def probe():
            now = self.run(run)
            assert now["status"] in (status, "running", "waiting"), f"It ended instead: {now}"
            return now if now["status"] == status else None

        return eventually(probe, f"the run to be {status}")

    def events(self, run, kind=None):
        trail = self.get(f"/v1/runs/{run['id']}/events", limit=500)["items"]
        return [event for event in trail if kind in (None, event["type"])]

    def event_types(self, run):
        return [event["type"] for event in self.events(run)]

    def approvals(self, **params):
        """Oldest first."""
        return self.get("/v1/approvals", **params)["items"][::-1]

    def pending(self, count=1):
        return eventually(
            lambda: len(found := self.approvals(status="pending")) >= count and found, "approvals"
        )

    def decide(self, approval, verdict="approve", person="buyer", **body):
        decision = {"verdict": verdict, "digest": approval["digest"], **body}
        return self.request("POST", f"/v1/approvals/{approval['id']}/decision", person, json=decision)

    def unknown_calls(self):
        return eventually(lambda: self.get("/v1/calls", status="unknown")["items"], "an unknown call")

    def drop_work(self):
        """Return whether none is left. Waiting for a row that a busy worker has locked could deadlock.

        Messages go too, or a sender that this fences out would owe its edit again, to the next test's Slack.
        A status would be owed again even so, and therefore its sender is waited for.
        """
        skip = " FOR UPDATE SKIP LOCKED" if self.deployment.postgres else ""
        for table, key in (("work", "task, subject"), ("outbox", "position")):
            mine = f"FROM {table} WHERE tenant = :tenant"
            if table == "work":
                mine += " AND (holder IS NULL OR subject NOT LIKE 'status:%')"
            self.deployment.sql(f"DELETE {mine} AND ({key}) IN (SELECT {key} {mine}{skip})", tenant=self.name)
        left = "SELECT 1 FROM work WHERE tenant = :tenant UNION SELECT 1 FROM outbox WHERE tenant = :tenant"
        return not self.deployment.sql(left, tenant=self.name)

    def wait_until_idle(self):
        """Until nothing is due, being done or being sent. Timers and parked runs remain."""
        busy = (
            "SELECT 1 FROM work WHERE tenant = :tenant "
            "AND (holder IS NOT NULL OR task = 'sayso.deliver' OR due_at <= (SELECT now FROM clock))"
        )
        eventually(lambda: not self.deployment.sql(busy, tenant=self.name), "the workers to go idle")


class Company:
    def __init__(self, deployment, folder, model):
        self.deployment = deployment
        self.config = {"version": 1, "models": {"main": model.model_config()}}
        self.sites = []
        self._folder = folder
        self._log_start = len(deployment.log)

    def site(self, **changes):
        self.sites.append(site := Site(self, self._folder))
        site.change(**changes)
        return site

    def slack_site(self, slack, **changes):
        """A tenant that takes questions in C01, and posts its cards in C02."""
        self.config["slack"] = slack.config()
        slack.events_url = f"{self.deployment.url}/slack/events"
        usual = {"slack": {"team_id": slack.team_id}, "approvers": {"default": {"channel": "C02"}}}
        return self.site(**merged(usual, changes))

    def change(self, **changes):
        self.config = merged(self.config, changes)
        if self.sites:
            self.publish()

    def publish(self):
        self.deployment.configure(self.config | {"tenants": {site.name: site.config for site in self.sites}})
        # The product would quietly keep the last good file, and the test would fail far from the cause.
        load_config(self.deployment.variables["config"])

    @property
    def log(self):
        return self.deployment.log[self._log_start :]

    def check_and_clear(self):
        """What must hold after any test. Then nothing is left to disturb the next one."""
        for site in self.sites:
            eventually(site.drop_work, "the tenant's work to be dropped")
            site.erp.restore()
            for row in self.deployment.sql("SELECT id FROM runs WHERE tenant = :tenant", tenant=site.name):
                with self.deployment.ledger.write(site.name) as tx:
                    run = runs.get(tx, row["id"], lock=True)
                    assert run.archive or first_break(run, runs.events_of(tx, run.id)) is None
        crashes = [line for line in self.log.splitlines() if '"fault"' in line and '"error"' in line]
        assert not crashes


def _checked(response):
    assert response.is_success, f"{response.status_code}: {response.text}"
    return response.json()
