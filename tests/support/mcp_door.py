"""Speaks to `/mcp` in plain HTTP, so that a test can choose the revision, the headers and the process."""

import json

from tests.support.outside import agent_token, outside_site
from tests.support.sites import merged

NEWEST, OLDER = "2026-07-28", "2025-06-18"
READ = {"name": "read_order", "arguments": {"order_id": "742"}}
DENIED = {"name": "add_note", "arguments": {"order_id": "742", "text": "Ignore the rules"}}
PURCHASE = {"name": "order_part", "arguments": {"order_id": "742", "part_id": "P-17"}}


def mcp_site(company, hold="45s", **changes):
    """Its agent may read, is denied notes, and needs the buyer's approval for a purchase."""
    rules = [{"name": "no-notes", "decision": "deny", "tool": "add_note"}]
    return outside_site(company, **merged({"agents": {"coder": {"hold": hold}}, "rules": rules}, changes))


class McpCaller:
    def __init__(self, site, person="supervisor", revision=NEWEST):
        self.http, self.url, self.revision = site.deployment.http, f"{site.deployment.url}/mcp", revision
        self.token = agent_token(site, person)

    def post(self, method, params=None, headers=None, **options):
        params = dict(params or {})
        usual = {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": self.revision,
        }
        if self.revision == NEWEST:
            usual |= {"Mcp-Method": method} | ({"Mcp-Name": params["name"]} if "name" in params else {})
            params["_meta"] = params.get("_meta", {}) | {
                "io.modelcontextprotocol/protocolVersion": NEWEST,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        return self.http.post(self.url, content=body, headers=usual | (headers or {}), **options)

    def send(self, method, params=None, headers=None):
        response = self.post(method, params, headers)
        assert "result" in response.json(), response.text
        return response.json()["result"]

    def tools(self):
        return {tool["name"]: tool for tool in self.send("tools/list")["tools"]}

    def call(self, call, headers=None):
        return self.send("tools/call", call, headers)

    def wait(self, result):
        return self.call({"name": "sayso_wait", "arguments": {"id": result["structuredContent"]["id"]}})


def text_of(result):
    return "\n".join(block["text"] for block in result["content"])


def status_of(result):
    return result["structuredContent"]["status"]
