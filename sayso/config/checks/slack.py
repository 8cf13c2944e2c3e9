"""Every Slack message must lead to one tenant, and its author to one person."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sayso.config.checks.common import check_one_of, check_url
from sayso.config.nodes import Node
from sayso.config.problems import Problem, quoted

_GROUP_ID = re.compile(r"S[A-Z0-9]+")
_HOST = re.compile(r"[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*")


def check_slack(root: Node) -> Iterator[Problem]:
    yield from check_url(root["slack"]["api_url"])
    yield from check_one_of(root["slack"], "signing_secret", "app_token")
    workspaces: dict[str, dict[str, Node]] = defaultdict(dict)
    for name, tenant in root["tenants"].entries.items():
        slack = tenant["slack"]
        yield from _check_people(tenant["people"])
        yield from _check_groups(slack["groups"])
        yield from _check_link_hosts(slack["link_hosts"])
        if slack.given and not root["slack"].given:
            fix = "Add a top-level `slack`, with bot_token, and signing_secret or app_token."
            yield slack.problem("Slack is used here, but has no credentials", fix)
        if team := slack["team_id"].text:
            workspaces[team][name] = slack
    for team, tenants in workspaces.items():
        if len(tenants) > 1:
            yield from _check_shared_workspace(team, tenants)


def _check_people(people: Node) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, person in people.entries.items():
        if (user := person["slack"].text) and (owner := owners.setdefault(user, name)) != name:
            what = f"the Slack user {quoted(user)} is already {quoted(owner)}"
            yield person["slack"].problem(what, "Keep one person for it, with all of their roles.")


def _check_groups(groups: Node) -> Iterator[Problem]:
    for group, roles in groups.entries.items():
        if not _GROUP_ID.fullmatch(group):
            what = f"{quoted(group)} is not the id of a Slack user group"
            yield roles.problem(what, "Write its id, like S0614TZR7, and not its name.")
        elif roles.value == []:
            yield roles.problem("this group gives no role", "Name one, or remove the group.")


def _check_link_hosts(hosts: Node) -> Iterator[Problem]:
    for host, node in hosts.texts.items():
        if not _HOST.fullmatch(host):
            what = f"{quoted(host)} is not a host's name"
            yield node.problem(what, "Write it like erp.example.com, with no scheme, port, path or *.")


def _check_shared_workspace(team: str, tenants: dict[str, Node]) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, slack in tenants.items():
        if not slack["channels"].given or slack["channels"].value == []:
            what = f"the workspace {quoted(team)} is shared, and with no channels a tenant claims all of it"
            problem = slack["channels"].problem(what, "List each tenant's own channels.")
            yield replace(problem, tenants=(name,))
        for channel, node in slack["channels"].texts.items():
            if (owner := owners.setdefault(channel, name)) != name:
                what = f"the channel {quoted(channel)} already belongs to {quoted(owner)}"
                yield replace(node.problem(what, "Give each channel to one tenant."), tenants=(name,))
