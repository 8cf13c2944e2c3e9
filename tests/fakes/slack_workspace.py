"""What the Slack stand-in remembers: people, channels, messages and views."""

import itertools
import threading
import time
from dataclasses import dataclass, field, replace

from tests.fakes.slack_hazards import mentioned_users
from tests.fakes.slack_limits import Refusal, nodes, text_objects

SCOPES = (
    "app_mentions:read,assistant:write,chat:write,commands,im:history,im:write,users:read,usergroups:read,"
    "channels:history,channels:read,groups:history,groups:read,files:read"
)


@dataclass
class User:
    id: str
    team_id: str | None = None  # None is the workspace's own
    is_bot: bool = False
    is_stranger: bool = False
    deleted: bool = False
    enterprise_id: str | None = None
    display_name: str = ""


@dataclass
class Channel:
    id: str
    name: str | None = None
    is_member: bool = True
    is_archived: bool = False
    is_private: bool = False
    is_ext_shared: bool = False
    is_im: bool = False


class _Blocks:
    @property
    def action_ids(self):
        return [node["action_id"] for node in nodes(self.blocks) if "action_id" in node]

    @property
    def block_text(self):
        titles = [node["title"] for node in nodes(self.blocks) if node.get("type") in ("plan", "task_card")]
        return "\n".join([*(node["text"] for node in text_objects(self.blocks)), *titles])

    @property
    def tasks(self):
        return [(node["title"], node["status"]) for node in nodes(self.blocks) if "task_id" in node]


@dataclass
class Message(_Blocks):
    """An update changes it in place, and adds the version that it replaced to `updates`."""

    channel: str
    ts: str
    user: str  # the author; on an ephemeral message, the one reader
    text: str = ""
    blocks: list = field(default_factory=list)
    thread_ts: str | None = None
    metadata: dict | None = None
    is_ephemeral: bool = False
    extras: dict = field(default_factory=dict)  # such as `files` and `attachments`
    updates: list = field(default_factory=list, repr=False)

    @property
    def all_text(self):
        return "\n".join(filter(None, [self.text, self.block_text]))

    @property
    def mentions(self):
        return mentioned_users(self.text, self.blocks)

    def update(self, text, blocks):
        self.updates.append(replace(self, updates=[]))
        self.text, self.blocks = text, blocks


@dataclass
class View(_Blocks):
    user: str
    payload: dict  # as Slack returns it, with its id and hash

    @property
    def blocks(self):
        return self.payload["blocks"]

    @property
    def all_text(self):
        return "\n".join(node["text"] for node in text_objects(self.payload))


@dataclass
class Interaction:
    """A click, command or submission, which the app may answer with one modal and five responses."""

    id: str
    user: str
    channel: str | None
    message: Message | None
    at: float = field(default_factory=time.monotonic)
    opened_view: bool = False
    responses: int = 0


class Workspace:
    def __init__(self):
        self.team_id = "T01"
        self.app_id = "A01"
        self.bot_id = "B01"
        self.bot_user_id = "UBOT"
        self.bot_token = "xoxb-stand-in"
        self.app_token = "xapp-stand-in"
        self.revoked_tokens = set()
        self.drops_metadata = False  # as Slack is said to, when a manifest does not register it
        self.clock_skew = 0  # seconds by which message times are ahead of this machine's
        self.enterprise_id = None  # of the Enterprise Grid organisation that it belongs to
        self.scopes = SCOPES.split(",")
        self.allowed_hosts = set()  # a live link to any other host is a violation
        self.trigger_seconds = 3
        self.has_agents = self.has_plans = True  # agent sessions, and plan blocks

        self.users = {}
        self.channels = {}
        self.groups = {}
        self.files = {}
        self.downloads = []  # the files' names
        self.history = {}  # by channel and ts
        self.interactions = {}
        self.ephemerals = []
        self.views = []
        self.homes = {}  # by user
        self.sessions = {}  # by channel and thread: every status that was set
        self.violations = []

        self.lock = threading.RLock()
        self._ids = itertools.count(1)
        self._last_microsecond = 0

        self.add_user(self.bot_user_id, is_bot=True)
        for number in ("01", "02"):
            self.add_user(f"U{number}")
            self.add_channel(f"C{number}")

    def add_user(self, user_id, **traits):
        self.users[user_id] = User(user_id, **traits)
        return self.users[user_id]

    def add_channel(self, channel_id, **traits):
        self.channels[channel_id] = Channel(channel_id, **traits)
        return self.channels[channel_id]

    def add_group(self, group_id, members):
        self.groups[group_id] = list(members)

    def direct_channel(self, user_id):
        """The id of the bot's conversation with this person."""
        channel_id = f"D{user_id[1:]}"
        self.channels.setdefault(channel_id, Channel(channel_id, is_im=True))
        return channel_id

    def team_of(self, user_id):
        """Whoever acts in the workspace exists from then on."""
        return self.users.setdefault(user_id, User(user_id)).team_id or self.team_id

    def messages(self, channel, thread_ts=None):
        """The bot's live messages, oldest first: all in the channel, or only one thread's replies."""
        return [
            message
            for message in self.everything_in(channel)
            if message.user == self.bot_user_id and thread_ts in (None, message.thread_ts)
        ]

    def status(self, thread_ts, channel="C01"):
        return self.sessions.get((channel, thread_ts), [None])[-1]

    def everything_in(self, channel):
        with self.lock:
            found = [message for message in self.history.values() if message.channel == channel]
        return sorted(found, key=lambda message: float(message.ts))

    def store(self, message):
        with self.lock:
            return self.history.setdefault((message.channel, message.ts), message)

    def begin_interaction(self, user, channel=None, message=None):
        interaction = Interaction(self.new_id("I"), user, channel, message)
        self.interactions[interaction.id] = interaction
        return interaction

    def use_trigger(self, trigger_id):
        interaction = self.interactions.get(trigger_id)
        if interaction is None:
            raise Refusal("invalid_trigger_id")
        if interaction.opened_view:
            raise Refusal("exchanged_trigger_id")
        if time.monotonic() - interaction.at >= self.trigger_seconds:
            raise Refusal("expired_trigger_id")
        interaction.opened_view = True
        return interaction

    def new_id(self, prefix):
        return f"{prefix}{next(self._ids):08}"

    def new_ts(self):
        with self.lock:
            now = time.time_ns() // 1000 + self.clock_skew * 1_000_000
            self._last_microsecond = max(self._last_microsecond + 1, now)
            return "{}.{:06}".format(*divmod(self._last_microsecond, 1_000_000))
