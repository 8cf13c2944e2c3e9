"""An outside agent, as it drives `/v1/calls` with its own token."""

from sayso.db import tokens
from tests.support.sites import merged

PART = {"order_id": "742", "part_id": "P-17", "quantity": 2}
CODER = {
    "sources": {"laptop": {"client": True}},
    "tools": {"shell": {"source": "laptop", "name": "Bash", "effect": "write"}},
    "agents": {
        "coder": {
            "external": True,
            "tools": ["read_order", "order_part", "add_note", "shell"],
            "hold": "30s",
            "budget": {"max_steps": 50, "deadline": "10m"},
        }
    },
}


def outside_site(company, **changes):
    """The usual tenant, with the outside agent `coder` and its own `shell`."""
    return company.site(**merged(CODER, changes))


def agent_token(site, person="supervisor", agent="coder", **terms):
    with site.deployment.ledger.write(site.name) as tx:
        return tokens.create(tx, person, agent=agent, **terms)


class Coder:
    def __init__(self, site, **terms):
        self.site = site
        self.token = agent_token(site, **terms)

    def request(self, method, path, key=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"} | ({"Idempotency-Key": key} if key else {})
        return self.site.deployment.http.request(method, path, headers=headers, **options)

    def call(self, tool, arguments, session=None, key=None, wait=None):
        """Return the call once it has settled. Give `wait=0` for one that will wait for approvers."""
        body = {"tool": tool, "arguments": arguments, "session": session}
        params = {} if wait is None else {"wait": wait}
        return _checked(self.request("POST", "/v1/calls", key, json=body, params=params))

    def settled(self, call):
        return _checked(self.request("GET", f"/v1/calls/{call['id']}", params={"wait": 30}))

    def report(self, call, **outcome):
        return _checked(self.request("POST", f"/v1/calls/{call['id']}/outcome", json=outcome))


def _checked(response):
    assert response.is_success, f"{response.status_code}: {response.text}"
    return response.json()
