"""The baseline schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_MILLISECONDS_NOW = {
    "postgresql": "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)",
    "sqlite": "CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
}


def upgrade() -> None:
    op.execute(f"CREATE VIEW clock AS SELECT {_MILLISECONDS_NOW[op.get_bind().dialect.name]} AS now")
    op.create_table(
        "fact_words",
        sa.Column("word", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("facts", sa.BigInteger(), nullable=False),
        sa.Column("written", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("word", "tenant"),
    )
    op.create_table(
        "facts",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("attribute", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("record", sa.Text(), nullable=True),
        sa.Column("observed_at", sa.BigInteger(), nullable=False),
        sa.Column("confirmed_at", sa.BigInteger(), nullable=False),
        sa.Column("valid_until", sa.BigInteger(), nullable=False),
        sa.Column("retain_until", sa.BigInteger(), nullable=True),
        sa.Column("readers", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=True),
        sa.Column("untrusted", sa.Boolean(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("written_by", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("call_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("supersedes", sa.Text(), nullable=True),
        sa.Column("ending", sa.Text(), nullable=True),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("words", sa.Text(), nullable=False),
        sa.CheckConstraint("ending IS NULL OR words = ''", name="facts_leave_the_index_when_they_end"),
        sa.CheckConstraint(
            "kind <> 'procedural' OR origin = 'person'", name="facts_instruct_only_from_people"
        ),
        sa.CheckConstraint("(ending IS NULL) = (ended_at IS NULL)", name="facts_end_with_a_time"),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_index(
        "facts_being_erased",
        "facts",
        ["tenant"],
        unique=False,
        postgresql_where=sa.text("ending = 'erasing'"),
        sqlite_where=sa.text("ending = 'erasing'"),
    )
    op.create_index("facts_by_id", "facts", ["id"], unique=True)
    op.create_index(
        "facts_by_retention",
        "facts",
        ["retain_until"],
        unique=False,
        postgresql_where=sa.text("retain_until IS NOT NULL"),
        sqlite_where=sa.text("retain_until IS NOT NULL"),
    )
    op.create_index("facts_by_topic", "facts", ["topic"], unique=False)
    op.create_index(
        "facts_standing",
        "facts",
        ["tenant", "created_at", "id"],
        unique=False,
        postgresql_where=sa.text("ending IS NULL"),
        sqlite_where=sa.text("ending IS NULL"),
    )
    op.create_table(
        "flagged_approvers",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("last_flagged_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "person"),
    )
    op.create_table(
        "group_members",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("slack_user", sa.Text(), nullable=False),
        sa.Column("group_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "slack_user", "group_id"),
    )
    op.create_table(
        "listed_users",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("slack_user", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "slack_user", "person"),
    )
    op.create_table(
        "held_questions",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("slack_user", sa.Text(), nullable=False),
        sa.Column("offered", sa.Text(), nullable=False),
        sa.Column("reply_to", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("chosen", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_table(
        "paces",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("free_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "name"),
    )
    op.create_table(
        "pauses",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("paused_by", sa.Text(), nullable=False),
        sa.Column("paused_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "tool"),
    )
    op.create_table(
        "pins",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("contract", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("offered", sa.Text(), nullable=True),
        sa.Column("offered_digest", sa.Text(), nullable=True),
        sa.Column("accepted_by", sa.Text(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("checked_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("tenant", "source", "name"),
    )
    op.create_table(
        "quarantines",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("imposed_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "kind", "name"),
    )
    op.create_table(
        "runs",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("reply_to", sa.Text(), nullable=True),
        sa.Column("slack_user", sa.Text(), nullable=True),
        sa.Column("private", sa.Boolean(), nullable=False),
        sa.Column("untrusted", sa.Boolean(), nullable=False),
        sa.Column("secret", sa.Boolean(), nullable=False),
        sa.Column("request_key", sa.Text(), nullable=True),
        sa.Column("request_digest", sa.Text(), nullable=False),
        sa.Column("planner_kind", sa.Text(), nullable=False),
        sa.Column("planner", sa.Text(), nullable=False),
        sa.Column("config_version", sa.Text(), nullable=False),
        sa.Column("root_id", sa.Text(), nullable=True),
        sa.Column("parent_id", sa.Text(), nullable=True),
        sa.Column("link", sa.String(32), nullable=True),
        sa.Column("mandate", sa.Text(), nullable=True),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("stop_reason", sa.String(32), nullable=True),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.Column("max_steps", sa.Integer(), nullable=False),
        sa.Column("max_repeats", sa.Integer(), nullable=False),
        sa.Column("cost", sa.BigInteger(), nullable=False),
        sa.Column("max_cost", sa.BigInteger(), nullable=False),
        sa.Column("model_calls", sa.Integer(), server_default="0", nullable=False),
        sa.Column("lent_steps", sa.Integer(), server_default="0", nullable=False),
        sa.Column("lent_cost", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("time_left", sa.BigInteger(), nullable=False),
        sa.Column("deadline_at", sa.BigInteger(), nullable=True),
        sa.Column("working_calls", sa.Integer(), nullable=False),
        sa.Column("waiting_calls", sa.Integer(), nullable=False),
        sa.Column("last_seq", sa.Integer(), nullable=False),
        sa.Column("last_hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.Column("erased_at", sa.BigInteger(), nullable=True),
        sa.Column("unsealed", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.CheckConstraint(
            "(status = 'finished') = (stop_reason IS NOT NULL) AND (status = 'finished') = (finished_at IS NOT NULL)",
            name="runs_finish_with_a_reason",
        ),
        sa.CheckConstraint("steps + lent_steps <= max_steps", name="runs_keep_their_step_budget"),
        sa.CheckConstraint("working_calls >= 0 AND waiting_calls >= 0", name="runs_count_their_calls"),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_index(
        "runs_at_work",
        "runs",
        ["tenant"],
        unique=False,
        postgresql_where=sa.text("deadline_at IS NOT NULL"),
        sqlite_where=sa.text("deadline_at IS NOT NULL"),
    )
    op.create_index("runs_by_age", "runs", ["tenant", "created_at", "id"], unique=False)
    op.create_index(
        "runs_by_finish",
        "runs",
        ["tenant", "finished_at", "id"],
        unique=False,
        postgresql_where=sa.text("finished_at IS NOT NULL"),
        sqlite_where=sa.text("finished_at IS NOT NULL"),
    )
    op.create_index("runs_by_person", "runs", ["tenant", "person", "created_at", "id"], unique=False)
    op.create_index(
        "runs_by_request",
        "runs",
        ["tenant", "request_key"],
        unique=True,
        postgresql_where=sa.text("request_key IS NOT NULL"),
        sqlite_where=sa.text("request_key IS NOT NULL"),
    )
    op.create_index(
        "runs_by_thread",
        "runs",
        ["tenant", "thread", "created_at"],
        unique=False,
        postgresql_where=sa.text("thread IS NOT NULL"),
        sqlite_where=sa.text("thread IS NOT NULL"),
    )
    op.create_index(
        "runs_by_root",
        "runs",
        ["tenant", "root_id"],
        unique=False,
        postgresql_where=sa.text("root_id IS NOT NULL"),
        sqlite_where=sa.text("root_id IS NOT NULL"),
    )
    op.create_index(
        "runs_have_one_successor",
        "runs",
        ["tenant", "parent_id", "link"],
        unique=True,
        postgresql_where=sa.text("link <> 'investigation'"),
        sqlite_where=sa.text("link <> 'investigation'"),
    )
    op.create_table(
        "standings",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("violations", sa.Integer(), nullable=False),
        sa.Column("switched_at", sa.BigInteger(), nullable=True),
        sa.Column("switched_by", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("tenant", "agent"),
    )
    op.create_table(
        "sendings",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
    )
    op.create_index("sendings_by_tool", "sendings", ["tenant", "tool", "at"], unique=False)
    op.create_table(
        "heartbeats",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("queues", sa.Text(), nullable=False),
        sa.Column("threads", sa.Integer(), nullable=False),
        sa.Column("busy", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.Column("lapses_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "worker"),
    )
    op.create_table(
        "rollups",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("width", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("measure", sa.Text(), nullable=False),
        sa.Column("labels", sa.Text(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "width", "start", "measure", "labels"),
    )
    op.create_table(
        "source_health",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("failed_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "source"),
    )
    op.create_table(
        "spend",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("cost", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "day"),
    )
    op.create_table(
        "tokens",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_index("tokens_by_hash", "tokens", ["hash"], unique=True)
    op.create_table(
        "console_sessions",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("hash"),
    )
    op.create_index("console_sessions_by_expiry", "console_sessions", ["tenant", "expires_at"])
    op.create_table(
        "user_groups",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("read_at", sa.BigInteger(), nullable=False),
        sa.Column("changed_at", sa.BigInteger(), nullable=False),
        sa.Column("ask_after", sa.BigInteger(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_table(
        "work",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("published_at", sa.BigInteger(), nullable=True),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("again", sa.Boolean(), nullable=False),
        sa.Column("losses", sa.Integer(), nullable=False),
        sa.Column("retries", sa.Integer(), nullable=False),
        sa.Column("awaits", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("tenant", "task", "subject"),
    )
    op.create_index(
        "work_awaiting",
        "work",
        ["tenant", "awaits"],
        unique=False,
        postgresql_where=sa.text("awaits IS NOT NULL"),
        sqlite_where=sa.text("awaits IS NOT NULL"),
    )
    op.create_index(
        "work_backlog",
        "work",
        ["tenant", "queue", "priority", "due_at"],
        unique=False,
        postgresql_where=sa.text("published_at IS NULL AND due_at IS NOT NULL"),
        sqlite_where=sa.text("published_at IS NULL AND due_at IS NOT NULL"),
    )
    op.create_index("work_by_due_time", "work", ["due_at"], unique=False)
    op.create_index(
        "work_window",
        "work",
        ["tenant", "queue"],
        unique=False,
        postgresql_where=sa.text("published_at IS NOT NULL"),
        sqlite_where=sa.text("published_at IS NOT NULL"),
    )
    op.create_table(
        "approvals",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("requester", sa.Text(), nullable=False),
        sa.Column("approvers", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("edits", sa.Integer(), nullable=False),
        sa.Column("asked_at", sa.BigInteger(), nullable=True),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("decided_by", sa.Text(), nullable=True),
        sa.Column("closed_at", sa.BigInteger(), nullable=True),
        sa.Column("day", sa.Integer(), sa.Computed("created_at / 86400000", persisted=True), nullable=True),
        sa.CheckConstraint(
            "(status IN ('checking', 'pending')) = (closed_at IS NULL)", name="approvals_close_with_a_time"
        ),
        sa.ForeignKeyConstraint(["tenant", "run_id"], ["runs.tenant", "runs.id"], name="approvals_run"),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_index(
        "approvals_by_requester", "approvals", ["tenant", "requester", "created_at"], unique=False
    )
    op.create_index(
        "approvals_by_status", "approvals", ["tenant", "status", "created_at", "id"], unique=False
    )
    op.create_index(
        "approvals_by_closing",
        "approvals",
        ["tenant", "closed_at"],
        unique=False,
        postgresql_where=sa.text("closed_at IS NOT NULL"),
        sqlite_where=sa.text("closed_at IS NOT NULL"),
    )
    op.create_index("approvals_one_a_call", "approvals", ["tenant", "call_id"], unique=True)
    op.create_table(
        "calls",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("effect", sa.Text(), nullable=True),
        sa.Column("has_facts", sa.Boolean(), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("rule", sa.Text(), nullable=True),
        sa.Column("approvers", sa.Text(), nullable=True),
        sa.Column("doubt", sa.Text(), nullable=True),
        sa.Column("proposal_key", sa.Text(), nullable=True),
        sa.Column("original_key", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("approved_digest", sa.Text(), nullable=True),
        sa.Column("write_key", sa.Text(), nullable=True),
        sa.Column("holds_key", sa.Boolean(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("leader_id", sa.Text(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("sent_at", sa.BigInteger(), nullable=True),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("closed_at", sa.BigInteger(), nullable=True),
        sa.Column("day", sa.Integer(), sa.Computed("created_at / 86400000", persisted=True), nullable=True),
        sa.CheckConstraint(
            "status NOT IN ('queued', 'held', 'sending') OR COALESCE(verdict = 'allow' OR (verdict = 'ask' AND approved_digest = digest), FALSE)",
            name="calls_run_only_with_leave",
        ),
        sa.ForeignKeyConstraint(["tenant", "run_id"], ["runs.tenant", "runs.id"], name="calls_run"),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_index("calls_by_closing", "calls", ["tenant", "tool", "closed_at"], unique=False)
    op.create_index(
        "calls_by_key",
        "calls",
        ["tenant", "write_key"],
        unique=False,
        postgresql_where=sa.text("write_key IS NOT NULL"),
        sqlite_where=sa.text("write_key IS NOT NULL"),
    )
    op.create_index(
        "calls_by_leader",
        "calls",
        ["tenant", "leader_id"],
        unique=False,
        postgresql_where=sa.text("leader_id IS NOT NULL"),
        sqlite_where=sa.text("leader_id IS NOT NULL"),
    )
    op.create_index("calls_by_run", "calls", ["tenant", "run_id", "step", "position"], unique=True)
    op.create_index("calls_by_status", "calls", ["tenant", "status", "created_at", "id"], unique=False)
    op.create_index(
        "calls_for_the_funnel",
        "calls",
        ["tenant", "day", "tool", "rule", "verdict", "status", "created_at"],
        unique=False,
    )
    op.create_index(
        "calls_one_holder_a_key",
        "calls",
        ["tenant", "write_key"],
        unique=True,
        postgresql_where=sa.text("holds_key"),
        sqlite_where=sa.text("holds_key"),
    )
    op.create_table(
        "conflicts",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("reported", sa.Text(), nullable=True),
        sa.Column("reported_by", sa.Text(), nullable=True),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("closed_at", sa.BigInteger(), nullable=True),
        sa.Column("closed_by", sa.Text(), nullable=True),
        sa.Column("kept", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["tenant", "run_id"], ["runs.tenant", "runs.id"], name="conflicts_run"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("conflicts_by_age", "conflicts", ["tenant", "created_at", "id"], unique=False)
    op.create_index("conflicts_by_topic", "conflicts", ["topic"], unique=False)
    op.create_index(
        "conflicts_one_a_topic",
        "conflicts",
        ["topic"],
        unique=True,
        postgresql_where=sa.text("closed_at IS NULL AND reported IS NULL"),
        sqlite_where=sa.text("closed_at IS NULL AND reported IS NULL"),
    )
    op.create_table(
        "contents",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["tenant", "run_id"], ["runs.tenant", "runs.id"], name="contents_run"),
        sa.PrimaryKeyConstraint("tenant", "run_id", "name"),
    )
    op.create_table(
        "events",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["tenant", "run_id"], ["runs.tenant", "runs.id"], name="events_run"),
        sa.PrimaryKeyConstraint("tenant", "run_id", "seq"),
    )
    op.create_index(
        "events_of_injection",
        "events",
        ["tenant", "at"],
        unique=False,
        postgresql_where=sa.text("type = 'injection_flagged'"),
        sqlite_where=sa.text("type = 'injection_flagged'"),
    )
    op.create_table(
        "fact_uses",
        sa.Column("fact_id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["fact_id"], ["facts.id"], name="fact_uses_fact", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["tenant", "id"], ["runs.tenant", "runs.id"], name="fact_uses_run"),
        sa.PrimaryKeyConstraint("fact_id", "tenant", "id"),
    )
    op.create_index("fact_uses_by_run", "fact_uses", ["id"], unique=False)
    op.create_table(
        "outbox",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("under", sa.Text(), nullable=True),
        sa.Column("progress", sa.Boolean(), nullable=False),
        sa.Column("body", sa.Text(), nullable=True),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("owed", sa.Boolean(), nullable=False),
        sa.Column("turn_at", sa.BigInteger(), nullable=True),
        sa.Column("channel", sa.Text(), nullable=True),
        sa.Column("ts", sa.Text(), nullable=True),
        sa.Column("doubts", sa.Integer(), nullable=False),
        sa.Column("attempted_at", sa.BigInteger(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["tenant", "run_id"], ["runs.tenant", "runs.id"], name="outbox_run"),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_index("outbox_by_key", "outbox", ["tenant", "key"], unique=True)
    op.create_index(
        "outbox_by_run",
        "outbox",
        ["tenant", "run_id"],
        unique=False,
        postgresql_where=sa.text("run_id IS NOT NULL"),
        sqlite_where=sa.text("run_id IS NOT NULL"),
    )
    op.create_index(
        "outbox_in_trouble",
        "outbox",
        ["tenant", "created_at", "id"],
        unique=False,
        postgresql_where=sa.text("error IS NOT NULL"),
        sqlite_where=sa.text("error IS NOT NULL"),
    )
    op.create_index(
        "outbox_owed",
        "outbox",
        ["tenant", "lane", "rank", "position"],
        unique=False,
        postgresql_where=sa.text("owed"),
        sqlite_where=sa.text("owed"),
    )
    op.create_table(
        "actions",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.Column("unsealed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_index(
        "actions_to_seal",
        "actions",
        ["tenant", "at"],
        unique=False,
        postgresql_where=sa.text("unsealed"),
        sqlite_where=sa.text("unsealed"),
    )
    op.create_table(
        "seals",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("after", sa.Integer(), nullable=False),
        sa.Column("start", sa.Text(), nullable=False),
        sa.Column("through", sa.Integer(), nullable=False),
        sa.Column("head", sa.Text(), nullable=False),
        sa.Column("previous", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("mac", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "number"),
    )
    op.create_index("seals_by_subject", "seals", ["tenant", "subject"], unique=False)
    op.create_index(
        "runs_to_erase",
        "runs",
        ["tenant", "finished_at"],
        unique=False,
        postgresql_where=sa.text("finished_at IS NOT NULL AND erased_at IS NULL"),
        sqlite_where=sa.text("finished_at IS NOT NULL AND erased_at IS NULL"),
    )
    op.create_index(
        "runs_to_seal",
        "runs",
        ["tenant", "finished_at"],
        unique=False,
        postgresql_where=sa.text("unsealed"),
        sqlite_where=sa.text("unsealed"),
    )
    op.create_table(
        "amounts",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("amount", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["tenant", "call_id"], ["calls.tenant", "calls.id"], name="amounts_call"),
        sa.PrimaryKeyConstraint("tenant", "call_id", "path"),
    )
    op.create_table(
        "asks",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("approval_id", sa.Text(), nullable=False),
        sa.Column("approvers", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=True),
        sa.Column("decides", sa.Boolean(), nullable=False),
        sa.Column("asked_at", sa.BigInteger(), nullable=False),
        sa.Column("remind_at", sa.BigInteger(), nullable=True),
        sa.Column("escalate_at", sa.BigInteger(), nullable=True),
        sa.Column("backup", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant", "approval_id"], ["approvals.tenant", "approvals.id"], name="asks_approval"
        ),
        sa.PrimaryKeyConstraint("tenant", "approval_id", "approvers"),
    )
    op.create_table(
        "conflict_facts",
        sa.Column("conflict_id", sa.Text(), nullable=False),
        sa.Column("fact_id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("side", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["conflict_id"], ["conflicts.id"], name="conflict_facts_conflict", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("conflict_id", "fact_id"),
    )
    op.create_index("conflict_facts_by_fact", "conflict_facts", ["fact_id"], unique=False)
    op.create_table(
        "incidents",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("approval_id", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant", "approval_id"], ["approvals.tenant", "approvals.id"], name="incidents_approval"
        ),
        sa.PrimaryKeyConstraint("tenant", "approval_id", "person"),
    )
    op.create_table(
        "votes",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("approval_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("approvers", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("door", sa.Text(), nullable=False),
        sa.Column("asked_at", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("superseded_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant", "approval_id"], ["approvals.tenant", "approvals.id"], name="votes_approval"
        ),
        sa.PrimaryKeyConstraint("tenant", "approval_id", "number"),
    )
    op.create_index("votes_by_person", "votes", ["tenant", "person", "created_at"], unique=False)
    op.create_index(
        "votes_one_a_person",
        "votes",
        ["tenant", "approval_id", "person"],
        unique=True,
        postgresql_where=sa.text("superseded_at IS NULL"),
        sqlite_where=sa.text("superseded_at IS NULL"),
    )
    for statement in _FULL_TEXT[op.get_bind().dialect.name]:
        op.execute(statement)


_FULL_TEXT = {
    "postgresql": [
        "CREATE INDEX facts_by_word ON facts USING gin (array_to_tsvector(array_remove(string_to_array(words, ' '), '|'))) WHERE words <> ''"
    ],
    "sqlite": [
        "CREATE VIRTUAL TABLE fact_search USING fts5(words, content = facts, content_rowid = position, tokenize = ascii, detail = none, columnsize = 0)",
        "CREATE TRIGGER facts_index AFTER INSERT ON facts BEGIN INSERT INTO fact_search (rowid, words) SELECT new.position, new.words WHERE new.words <> ''; END",
        "CREATE TRIGGER facts_unindex AFTER DELETE ON facts BEGIN INSERT INTO fact_search (fact_search, rowid, words) SELECT 'delete', old.position, old.words WHERE old.words <> ''; END",
        "CREATE TRIGGER facts_reindex AFTER UPDATE OF words ON facts WHEN old.words <> new.words BEGIN INSERT INTO fact_search (fact_search, rowid, words) SELECT 'delete', old.position, old.words WHERE old.words <> ''; INSERT INTO fact_search (rowid, words) SELECT new.position, new.words WHERE new.words <> ''; END",
    ],
}
