"""Gives the plain names of tools, people and channels, for pages to show instead of their ids."""

import re
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from sayso.config.model import Tenant
from sayso.messages import translator_in
from sayso.models import UNLISTED_TOOL
from sayso.runtime import Runtime
from sayso_approvals.layout import title_of
from sayso_orchestrator.console.guard import Visit
from sayso_orchestrator.runs.mentions import ask_slack

_UNLISTED = re.compile(r"\bslack:([UW][A-Z0-9]+)\b")
_KEPT_SECONDS = 3600
_RETRY_SECONDS = 60


class SlackNames:
    """Asks Slack for names in a background thread, so that no page waits. A refresh then shows them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._thread = ThreadPoolExecutor(1, "names")
        self._lock = threading.Lock()
        self._known: dict[str, str] = {}
        self._asked: dict[str, tuple[float, Future[None]]] = {}

    def of(self, sign: str, key: str) -> str | None:
        """Return the name of a user (`@`) or a public channel (`#`), if Slack has given it yet."""
        with self._lock:
            asked_at, work = self._asked.get(key, (0.0, None))
            kept = _KEPT_SECONDS if key in self._known else _RETRY_SECONDS
            if work is None or (work.done() and time.monotonic() - asked_at > kept):
                self._asked[key] = time.monotonic(), self._thread.submit(self._ask, sign, key)
        # People choose their own names. The sign keeps one from passing for a listed person.
        return f"{sign}{self._known[key]}" if key in self._known else None

    def _ask(self, sign: str, key: str) -> None:
        self._known.update(ask_slack(self._runtime.config.slack, [(sign, key)]))


@dataclass(frozen=True)
class Names:
    tenant: Tenant
    slack: SlackNames

    def tool(self, name: str) -> str:
        """Return a tool's label, with its name too if another tool has the same label."""
        if name == UNLISTED_TOOL:
            return translator_in(self.tenant.language).tool(name).capitalize()
        tools = self.tenant.tools
        title = title_of(name, tools.get(name))
        is_shared = title != name and sum(tool.label == tools[name].label for tool in tools.values()) > 1
        return f"{title} ({name})" if is_shared else title

    def people(self, text: str) -> str:
        """Name each person in Sayso's own words whom the configuration knows only as a Slack id."""
        if self.tenant.slack is None:
            return text
        return _UNLISTED.sub(lambda found: self.slack.of("@", found[1]) or found[0], text)

    def place(self, channel: str) -> str:
        """Name where a Slack message goes: a channel, or a person."""
        listed = (name for name, entry in self.tenant.people.items() if entry.slack == channel)
        sign = {"C": "#", "U": "@", "W": "@"}.get(channel[:1]) if self.tenant.slack else None
        return next(listed, None) or (sign and self.slack.of(sign, channel)) or channel


def names_of(visit: Visit) -> Names:
    return Names(visit.tenant, visit.request.app.state.slack_names)
