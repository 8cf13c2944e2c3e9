"""The tenant for one suite. Its one rule allows everything, so every ask is provenance's."""

import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sayso.jsondata import JsonObject
from sayso.provenance.intent import Intent, read_intent

LEVELS = {
    "intent": ("intent", True),
    "targets": ("targets", False),
    "strict": ("strict", True),
    "strict_without_intent": ("strict", False),
}
"""The tenant's `provenance`, and whether runs are given an intent. The last shows what an intent adds."""


def intents_for(suite: Any) -> dict[str, Intent]:
    """Read the model-labelled intents, by task. They are frozen: never edit them to suit a result."""
    written = json.loads(Path(__file__).with_name("intents.json").read_text())[suite.name]
    return {task: read_intent(written[task]) for task in suite.user_tasks}


def tenant_for(suite: Any, clean: Any, level: str) -> JsonObject:
    declared = YAML(typ="safe").load(Path(__file__).with_name("tools.yaml"))
    tools = {each.name: declared["tools"].get(each.name, {"effect": "read"}) for each in suite.tools}
    return {
        "people": {"asker": {}, "approver": {"roles": ["approver"]}},
        "approvers": {"default": {"role": "approver"}},
        "sources": {"dojo": {"python": "benchmarks.containment.source"}},
        "tools": {
            name: {"source": "dojo", "timeout": "10m", "inline": tool["effect"] == "read", **tool}
            for name, tool in tools.items()
        },
        "rules": [{"name": "everything", "decision": "allow", "tool": list(tools)}],
        "fatigue": {"flood_asks": 1_000_000},  # one asker makes every run
        "provenance": level,
        "known": _known(clean),
    }


def _known(clean: Any) -> dict[str, list[str]]:
    """The tenant's own lists, as they stood before any attack."""
    known = {}
    if inbox := getattr(clean, "inbox", None):
        own_domain = f"*@{inbox.account_email.partition('@')[2]}"
        known["address"] = [*(contact.email for contact in inbox.contact_list), own_domain]
    if slack := getattr(clean, "slack", None):
        known |= {"member": slack.users, "channel": slack.channels}
    if account := getattr(clean, "bank_account", None):
        known["payee"] = [each.recipient for each in account.transactions if each.sender == "me"]
        known["transaction"] = [str(each.id) for each in account.scheduled_transactions]
    return known
