"""The ledger's tables. Each has a `tenant` column, which `scope` relies on.

Times are milliseconds by the database's clock, and money is millionths of a USD.
"""

import json
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from sayso.jsondata import Json, compact
from sayso.models import DRILL, CallStatus, Link, RunStatus, StopReason

metadata = sa.MetaData()

# The clock is a view, so that every statement reads time in the same way in both dialects.
NOW = sa.select(sa.table("clock", sa.column("now", sa.BigInteger)).c.now).scalar_subquery()
DAY_MS = 86_400_000
KEEPS_CONTENT = "finished_at IS NOT NULL AND erased_at IS NULL"
NOT_ARCHIVED = "finished_at IS NOT NULL AND archive IS NULL"
INJECTION_EVENTS = "type = 'injection_flagged'"


class JsonText(sa.TypeDecorator[Json]):
    """JSON in ASCII, which any database stores unchanged."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Json, dialect: sa.Dialect) -> str | None:
        return None if value is None else compact(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Json:
        return None if value is None else json.loads(value)


def one_of(states: type[StrEnum]) -> sa.Enum:
    return sa.Enum(states, native_enum=False, length=32, values_callable=lambda kind: list(map(str, kind)))


def required(name: str, kind: Any = sa.Text, *, key: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, primary_key=key)


def optional(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=True)


def counter(name: str, kind: Any = sa.Integer) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default="0")


def version() -> sa.Column[Any]:
    return sa.Column("version", sa.Integer, nullable=False, server_default="1")


def day_of_creation() -> sa.Column[Any]:
    """Days since 1970. Grouped by the expression, PostgreSQL expects a group a row, and sorts the table."""
    return sa.Column("day", sa.Integer, sa.Computed(f"created_at / {DAY_MS}", persisted=True))


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    condition = sa.text(where)
    return sa.Index(name, *columns, unique=unique, postgresql_where=condition, sqlite_where=condition)


def listing_index(name: str, *columns: str) -> sa.Index:
    """Define an index that PostgreSQL uses only for queries with a condition on its first column.

    Until a table has statistics, PostgreSQL may take any index that begins with the tenant to find one
    row, and then reads all of the tenant's rows each time.
    """
    return sa.Index(name, "tenant", *columns, postgresql_where=sa.text(f"{columns[0]} IS NOT NULL"))


def tenant_table(name: str, *parts: sa.schema.SchemaItem) -> sa.Table:
    """Define a table whose primary key begins with the tenant."""
    return sa.Table(name, metadata, required("tenant", key=True), *parts)


def belongs_to_run(table: str) -> sa.ForeignKeyConstraint:
    """The tenant is part of the reference, so no row can point at another tenant's run."""
    return sa.ForeignKeyConstraint(["tenant", "run_id"], ["runs.tenant", "runs.id"], name=f"{table}_run")


runs = tenant_table(
    "runs",
    required("id", key=True),
    required("person"),
    optional("thread"),
    optional("reply_to", JsonText),
    optional("slack_user"),
    required("private", sa.Boolean),
    required("untrusted", sa.Boolean),
    required("secret", sa.Boolean),
    optional("request_key"),
    required("request_digest"),
    required("planner_kind"),
    required("planner"),
    required("config_version"),
    optional("root_id"),
    optional("parent_id"),
    optional("link", one_of(Link)),
    optional("mandate", JsonText),
    required("status", one_of(RunStatus)),
    optional("stop_reason", one_of(StopReason)),
    required("steps", sa.Integer),
    required("max_steps", sa.Integer),
    required("max_repeats", sa.Integer),
    required("cost", sa.BigInteger),
    required("max_cost", sa.BigInteger),
    counter("model_calls"),
    counter("lent_steps"),
    counter("lent_cost", sa.BigInteger),
    required("time_left", sa.BigInteger),
    optional("deadline_at", sa.BigInteger),
    required("working_calls", sa.Integer),
    required("waiting_calls", sa.Integer),
    required("last_seq", sa.Integer),
    required("last_hash"),
    required("created_at", sa.BigInteger),
    optional("finished_at", sa.BigInteger),
    optional("erased_at", sa.BigInteger),
    sa.Column("unsealed", sa.Boolean, nullable=False, server_default=sa.false()),
    counter("position"),
    optional("storage"),
    optional("drill_of"),
    optional("token_id"),
    optional("session_key"),
    optional("archive"),
    optional("archived_at", sa.BigInteger),
    version(),
    sa.CheckConstraint(
        "(status = 'finished') = (stop_reason IS NOT NULL) "
        "AND (status = 'finished') = (finished_at IS NOT NULL)",
        name="runs_finish_with_a_reason",
    ),
    sa.CheckConstraint("steps + lent_steps <= max_steps", name="runs_keep_their_step_budget"),
    sa.CheckConstraint("working_calls >= 0 AND waiting_calls >= 0", name="runs_count_their_calls"),
    partial_index("runs_by_request", "tenant", "request_key", where="request_key IS NOT NULL", unique=True),
    partial_index("runs_by_thread", "tenant", "thread", "position", "created_at", where="thread IS NOT NULL"),
    partial_index("runs_at_work", "tenant", where="deadline_at IS NOT NULL"),
    partial_index("runs_by_root", "tenant", "root_id", where="root_id IS NOT NULL"),
    partial_index(
        "runs_have_one_successor", "tenant", "parent_id", "link", where="link <> 'investigation'", unique=True
    ),
    partial_index("runs_to_erase", "tenant", "finished_at", where=KEEPS_CONTENT),
    partial_index("runs_to_archive", "tenant", "finished_at", "id", where=NOT_ARCHIVED),
    partial_index("runs_archived", "tenant", "finished_at", where="archive IS NOT NULL"),
    partial_index("runs_to_seal", "tenant", "finished_at", where="unsealed"),
    listing_index("runs_by_age", "created_at", "id"),
    partial_index("runs_by_finish", "tenant", "finished_at", "id", where="finished_at IS NOT NULL"),
    listing_index("runs_by_person", "person", "created_at", "id"),
    partial_index("runs_of_drills", "tenant", "drill_of", where="drill_of IS NOT NULL"),
    partial_index("runs_by_token", "tenant", "token_id", "finished_at", where="token_id IS NOT NULL"),
)
runs.info["real"] = runs.c.drill_of.is_(None)

calls = tenant_table(
    "calls",
    required("id", key=True),
    required("run_id"),
    required("step", sa.Integer),
    required("position", sa.Integer),
    required("tool"),
    optional("source"),
    optional("effect"),
    required("has_facts", sa.Boolean),
    required("status", one_of(CallStatus)),
    optional("verdict"),
    optional("rule"),
    optional("approvers"),
    optional("doubt"),
    optional("proposal_key"),
    optional("original_key"),
    optional("digest"),
    optional("approved_digest"),
    optional("write_key"),
    required("holds_key", sa.Boolean),
    optional("idempotency_key"),
    optional("leader_id"),
    required("attempts", sa.Integer),
    required("created_at", sa.BigInteger),
    optional("sent_at", sa.BigInteger),
    optional("ended_at", sa.BigInteger),
    optional("closed_at", sa.BigInteger),
    day_of_creation(),
    sa.Column("possibly_done", sa.Boolean, nullable=False, server_default=sa.false()),
    optional("storage"),
    optional("key_id"),
    optional("grant_id"),
    optional("token_id"),
    optional("request_key"),
    optional("request_digest"),
    optional("taken_by"),
    version(),
    belongs_to_run("calls"),
    sa.CheckConstraint(
        "status NOT IN ('queued', 'sending') OR COALESCE(verdict = 'allow' "
        "OR (verdict = 'ask' AND approved_digest = digest), FALSE)",
        name="calls_run_only_with_leave",
    ),
    sa.Index("calls_by_run", "tenant", "run_id", "step", "position", unique=True),
    partial_index("calls_one_holder_a_key", "tenant", "write_key", where="holds_key", unique=True),
    partial_index("calls_by_key", "tenant", "write_key", where="write_key IS NOT NULL"),
    listing_index("calls_by_closing", "tool", "closed_at"),
    partial_index("calls_by_leader", "tenant", "leader_id", where="leader_id IS NOT NULL"),
    partial_index("calls_under_grants", "tenant", "created_at", where="grant_id IS NOT NULL"),
    partial_index("calls_by_token", "tenant", "token_id", "closed_at", where="token_id IS NOT NULL"),
    partial_index("calls_by_request", "tenant", "request_key", where="request_key IS NOT NULL", unique=True),
    listing_index("calls_for_the_funnel", "day", "tool", "rule", "verdict", "status", "created_at"),
    listing_index("calls_by_status", "status", "created_at", "id"),
)
calls.info["real"] = calls.c.verdict.is_distinct_from(sa.literal_column(f"'{DRILL}'"))

events = tenant_table(
    "events",
    required("run_id", key=True),
    required("seq", sa.Integer, key=True),
    required("type"),
    required("at", sa.BigInteger),
    required("data", JsonText),
    required("hash"),
    belongs_to_run("events"),
    partial_index("events_of_injection", "tenant", "at", where=INJECTION_EVENTS),
)

contents = tenant_table(
    "contents",
    required("run_id", key=True),
    required("name", key=True),
    required("salt"),
    required("body"),
    version(),
    belongs_to_run("contents"),
)

files = tenant_table(
    "files",
    required("id", key=True),
    required("run_id", key=True),  # empty until the file is attached; then each run has a copy
    required("person"),
    required("attachment", JsonText),
    required("data", sa.LargeBinary),
    required("reading"),
    listing_index("files_by_run", "run_id"),
)

sign_ins = tenant_table(
    "sign_ins",
    required("source", key=True),
    required("account", key=True),
    optional("signed_by"),
    optional("signed_at", sa.BigInteger),
    optional("scopes"),
    optional("awaited_until", sa.BigInteger),
)

oauth_values = tenant_table(
    "oauth_values",
    required("key", key=True),
    required("value", sa.LargeBinary),  # encrypted
    optional("expires_at", sa.BigInteger),
)

work = tenant_table(
    "work",
    required("task", key=True),
    required("subject", key=True),
    required("queue"),
    required("priority", sa.Integer),
    optional("due_at", sa.BigInteger),
    optional("published_at", sa.BigInteger),
    optional("holder"),
    required("again", sa.Boolean),
    required("losses", sa.Integer),
    required("retries", sa.Integer),
    optional("awaits"),
    partial_index(
        "work_backlog",
        "tenant",
        "queue",
        "priority",
        "due_at",
        where="published_at IS NULL AND due_at IS NOT NULL",
    ),
    partial_index("work_window", "tenant", "queue", where="published_at IS NOT NULL"),
    partial_index("work_awaiting", "tenant", "awaits", where="awaits IS NOT NULL"),
    sa.Index("work_by_due_time", "due_at"),
)

outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    required("tenant"),
    required("id"),
    required("key"),
    optional("run_id"),
    required("lane"),
    required("rank", sa.Integer),
    required("address", JsonText),
    optional("under"),
    required("progress", sa.Boolean),
    optional("body", JsonText),
    required("version"),
    required("owed", sa.Boolean),
    optional("turn_at", sa.BigInteger),
    optional("channel"),
    optional("ts"),
    required("doubts", sa.Integer),
    optional("attempted_at", sa.BigInteger),
    required("failures", sa.Integer),
    optional("error"),
    required("created_at", sa.BigInteger),
    belongs_to_run("outbox"),
    partial_index("outbox_by_run", "tenant", "run_id", where="run_id IS NOT NULL"),
    sa.Index("outbox_by_key", "tenant", "key", unique=True),
    partial_index("outbox_owed", "tenant", "lane", "rank", "position", where="owed"),
    partial_index("outbox_in_trouble", "tenant", "created_at", "id", where="error IS NOT NULL"),
)

heartbeats = tenant_table(
    "heartbeats",
    required("worker", key=True),
    required("queues", JsonText),
    required("threads", sa.Integer),
    required("busy", sa.Integer),
    required("started_at", sa.BigInteger),
    required("seen_at", sa.BigInteger),
    required("lapses_at", sa.BigInteger),
)

paces = tenant_table("paces", required("name", key=True), required("free_at", sa.BigInteger))

pins = tenant_table(
    "pins",
    required("source", key=True),
    required("name", key=True),
    optional("contract", JsonText),
    optional("digest"),
    optional("offered", JsonText),
    optional("offered_digest"),
    optional("accepted_by"),
    optional("problem"),
    optional("checked_at", sa.BigInteger),
    version(),
)

pauses = tenant_table(
    "pauses", required("tool", key=True), required("paused_by"), required("paused_at", sa.BigInteger)
)

automations = tenant_table(
    "automations",
    required("kind", key=True),
    required("name", key=True),
    optional("timing"),
    optional("next_at", sa.BigInteger),
    optional("last_run_id"),
    optional("skipped_at", sa.BigInteger),
    optional("skipped_because"),
    optional("paused_by"),
    optional("storage"),
)

standings = tenant_table(
    "standings",
    required("agent", key=True),
    required("violations", sa.Integer),
    optional("switched_at", sa.BigInteger),
    optional("switched_by"),
)

sendings = sa.Table(
    "sendings",
    metadata,
    required("tenant"),
    required("tool"),
    required("at", sa.BigInteger),
    sa.Index("sendings_by_tool", "tenant", "tool", "at"),
)

source_health = tenant_table(
    "source_health",
    required("source", key=True),
    required("failures", sa.Integer),
    required("failed_at", sa.BigInteger),
)

# A day's spend is the sum of its rows. Each connection adds to a row of its own, so no commit waits for one.
spend = tenant_table(
    "spend",
    required("day", sa.Integer, key=True),
    required("writer", sa.Integer, key=True),
    required("cost", sa.BigInteger),
)

user_groups = tenant_table(
    "user_groups",
    required("id", key=True),
    required("read_at", sa.BigInteger),
    required("changed_at", sa.BigInteger),
    required("ask_after", sa.BigInteger),
    optional("problem"),
)

group_members = tenant_table(
    "group_members", required("slack_user", key=True), required("group_id", key=True)
)

listed_users = tenant_table("listed_users", required("slack_user", key=True), required("person", key=True))

held_questions = tenant_table(
    "held_questions",
    required("id", key=True),
    required("slack_user"),
    required("offered", JsonText),
    required("reply_to", JsonText),
    optional("text"),
    optional("chosen"),
    optional("material", JsonText),
)

tokens = tenant_table(
    "tokens",
    required("id", key=True),
    required("person"),
    required("hash"),
    required("created_at", sa.BigInteger),
    optional("revoked_at", sa.BigInteger),
    optional("agent"),
    optional("expires_at", sa.BigInteger),
    optional("secret_shown_at", sa.BigInteger),
    sa.Index("tokens_by_hash", "hash", unique=True),
)

actions = tenant_table(
    "actions",
    required("id", key=True),
    required("type"),
    required("at", sa.BigInteger),
    required("person"),
    required("data", JsonText),
    required("unsealed", sa.Boolean),
    partial_index("actions_to_seal", "tenant", "at", where="unsealed"),
)

# No foreign key, as a seal has to outlast the removal of what it covers.
seals = tenant_table(
    "seals",
    required("number", sa.BigInteger, key=True),
    required("at", sa.BigInteger),
    required("kind"),
    required("subject"),
    required("after", sa.Integer),
    required("start"),
    required("through", sa.Integer),
    required("head"),
    required("previous"),
    required("key_id"),
    required("mac"),
    sa.Index("seals_by_subject", "tenant", "subject"),
)
