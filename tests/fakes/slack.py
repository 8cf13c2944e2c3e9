"""A strict Slack on loopback. The real slack-sdk calls it, and it sends signed requests to the product.

A test ends with `assert slack.violations == []`: nothing was refused, and nothing would ping, link or fetch.
Faults that the test asked for, and rate limits, are not violations.
"""

import hashlib
import hmac
import json
import time
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import quote, urlencode, urlsplit

from tests.fakes import slack_files
from tests.fakes import slack_payloads as payloads
from tests.fakes.slack_server import DROP, Server, Stall, failure
from tests.fakes.slack_workspace import Message, View, Workspace

__all__ = ["Delivery", "Message", "Slack", "View"]


@dataclass
class Delivery:
    """The product's answer to one request."""

    status: int
    body: str
    seconds: float
    ts: str | None = None  # of the message that the request told of
    channel: str | None = None

    def json(self):
        return json.loads(self.body)


class Slack(Workspace):
    def __init__(self):
        super().__init__()
        self.signing_secret = "stand-in-signing-secret"
        self.events_url = None
        self.calls = []
        self.down = False
        self.enforce_rate_limit = False  # one post a second in each channel, and each method's tier
        self.socket_mode = False  # set it before `config`, and payloads go over a WebSocket

    def __enter__(self):
        self._server = Server(self)
        return self

    def __exit__(self, *_):
        self._server.close()

    def config(self):
        """The `slack` section of a configuration."""
        api_url = f"{self._server.url}/api/"
        way_in = (
            {"app_token": self.app_token} if self.socket_mode else {"signing_secret": self.signing_secret}
        )
        return {"bot_token": self.bot_token, **way_in, "api_url": api_url}

    @property
    def sockets(self):
        return self._server.sockets

    def add_file(self, name, data, user="U01", **fields):
        file_id = self.new_id("F")
        url = f"{self._server.url}{slack_files.PATH}{file_id}/{quote(name)}"
        self.files[file_id] = slack_files.File(file_id, name, data, user, url, fields)
        return self.files[file_id]

    def stall_next(self, method, acted):
        self._server.stalls[method].append(stall := Stall(acted))
        return stall

    def fail_next(self, method, error=None, status=None, retry_after=None, times=1):
        """Refuse without acting. With `retry_after` or status 429, it is a rate limit."""
        status = status or (200 if retry_after is None else 429)
        error = error or ("ratelimited" if status == 429 else "internal_error")
        self._server.faults[method].extend([failure(error, status, retry_after)] * times)

    def drop_next(self, method):
        """Act on the request, then close the connection without answering."""
        self._server.faults[method].append(DROP)

    def mention(self, user, text, channel="C01", thread_ts=None, ts=None, event_id=None, **overrides):
        text = f"<@{self.bot_user_id}> {payloads.as_typed(text)}"
        return self._say("app_mention", user, text, channel, thread_ts, ts, event_id, overrides)

    def message(self, user, text, channel="C01", thread_ts=None, ts=None, event_id=None, **overrides):
        """With the `ts` of an earlier mention, this is that same message arriving as a `message` event."""
        return self._say(
            "message", user, payloads.as_typed(text), channel, thread_ts, ts, event_id, overrides
        )

    def direct_message(self, user, text, thread_ts=None, ts=None, event_id=None, **overrides):
        return self.message(user, text, self.direct_channel(user), thread_ts, ts, event_id, **overrides)

    def event(self, event, event_id=None, **overrides):
        """Any event, such as `app_home_opened`."""
        return self.send("events_api", payloads.event_callback(self, event, event_id, **overrides))

    def command(self, user, text, channel="C01", command="/sayso", **overrides):
        interaction = self.begin_interaction(user, channel)
        payload = payloads.slash_command(self, interaction, command, text, self._response_url(interaction))
        return self.send("slash_commands", payload | overrides)

    def click(self, user, message, action_id, **overrides):
        """Click in a message or a view. For a click on a stale card, pass one of `message.updates`."""
        with self.lock:
            if isinstance(message, View):
                payload = payloads.view_click(self, self.begin_interaction(user), message, action_id)
            else:
                interaction = self.begin_interaction(user, message.channel, message)
                url = self._response_url(interaction)
                payload = payloads.message_click(self, interaction, message, action_id, url)
        return self._interact(payload | overrides)

    def submit(self, user, view, values, **overrides):
        """`values` maps block ids to the text typed or the option chosen, or to Slack's own state objects.

        An input that is left out keeps its initial value.
        """
        payload = payloads.view_submission(self, self.begin_interaction(user), view, values)
        return self._interact(payload | overrides)

    def send(self, kind, payload):
        """Any payload, by the way that is in use. Over a socket, an acknowledgement counts as a 200."""
        if self.socket_mode:
            started, acknowledgement = time.monotonic(), self.sockets.send(kind, payload)
            body = json.dumps(acknowledgement["payload"]) if "payload" in (acknowledgement or {}) else ""
            return Delivery(200 if acknowledgement else 504, body, time.monotonic() - started)
        if kind == "events_api":
            return self.send_raw(json.dumps(payload))
        return self.send_raw(
            urlencode({"payload": json.dumps(payload)} if kind == "interactive" else payload)
        )

    def send_raw(self, body, signature=None, timestamp=None, headers=None):
        """Post these bytes, signed properly unless a signature is given."""
        body = body.encode() if isinstance(body, str) else body
        timestamp = str(int(time.time()) if timestamp is None else timestamp)
        digest = hmac.new(self.signing_secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256)
        is_json = body.startswith((b"{", b"["))
        headers = {
            "Content-Type": "application/json" if is_json else "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": f"v0={digest.hexdigest()}" if signature is None else signature,
            **(headers or {}),
        }
        if self.events_url is None:
            raise RuntimeError("Set slack.events_url to the product's /slack/events first")
        url, started = urlsplit(self.events_url), time.monotonic()
        with closing(HTTPConnection(url.netloc, timeout=30)) as connection:
            connection.request("POST", url.path, body, headers)
            response = connection.getresponse()
            return Delivery(response.status, response.read().decode(), time.monotonic() - started)

    def _say(self, kind, user, text, channel, thread_ts, ts, event_id, overrides):
        if channel not in self.channels:
            self.add_channel(channel)
        extras = {name: overrides[name] for name in ("files", "attachments") if name in overrides}
        message = self.store(
            Message(channel, ts or self.new_ts(), user, text, thread_ts=thread_ts, extras=extras)
        )
        delivery = self.event(payloads.message_event(self, kind, message), event_id, **overrides)
        delivery.ts, delivery.channel = message.ts, channel
        return delivery

    def _interact(self, payload):
        return self.send("interactive", payload)

    def _response_url(self, interaction):
        return f"{self._server.url}/respond/{interaction.id}"
