"""The memory service's tables, and the full-text index, which SQLAlchemy cannot describe."""

from typing import Any

import sqlalchemy as sa

from sayso.db.tables import belongs_to_run, metadata, optional, partial_index, required

# Lookups use indexes that do not start with the tenant, and those that do are partial. During an
# import PostgreSQL's statistics say that the tenant has no rows, and it would scan them all for each key.
facts = sa.Table(
    "facts",
    metadata,
    sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    required("tenant"),
    required("id"),
    required("topic"),
    required("subject"),
    required("attribute"),
    required("value"),
    required("kind"),
    required("system"),
    optional("record"),
    required("observed_at", sa.BigInteger),
    required("confirmed_at", sa.BigInteger),
    required("valid_until", sa.BigInteger),
    optional("retain_until", sa.BigInteger),
    required("readers"),
    optional("purpose"),
    required("untrusted", sa.Boolean),
    required("origin"),
    required("written_by"),
    optional("run_id"),
    optional("call_id"),
    required("created_at", sa.BigInteger),
    optional("supersedes"),
    optional("ending"),
    optional("ended_at", sa.BigInteger),
    required("words"),
    sa.CheckConstraint("(ending IS NULL) = (ended_at IS NULL)", name="facts_end_with_a_time"),
    sa.CheckConstraint("ending IS NULL OR words = ''", name="facts_leave_the_index_when_they_end"),
    sa.CheckConstraint("kind <> 'procedural' OR origin = 'person'", name="facts_instruct_only_from_people"),
    sa.Index("facts_by_id", "id", unique=True),
    sa.Index("facts_by_topic", "topic"),
    partial_index("facts_standing", "tenant", "created_at", "id", where="ending IS NULL"),
    partial_index("facts_being_erased", "tenant", where="ending = 'erasing'"),
    partial_index("facts_by_retention", "retain_until", where="retain_until IS NOT NULL"),
)

# How many standing facts hold each word, and how many ever have. See `search.ranking`.
fact_words = sa.Table(
    "fact_words",
    metadata,
    required("word", key=True),
    required("tenant", key=True),
    required("facts", sa.BigInteger),
    required("written", sa.BigInteger),
)

fact_uses = sa.Table(
    "fact_uses",
    metadata,
    required("fact_id", key=True),
    required("tenant", key=True),
    required("id", key=True),  # the run's, under the name that paging expects
    required("created_at", sa.BigInteger),
    sa.ForeignKeyConstraint(["fact_id"], ["facts.id"], name="fact_uses_fact", ondelete="CASCADE"),
    sa.ForeignKeyConstraint(["tenant", "id"], ["runs.tenant", "runs.id"], name="fact_uses_run"),
    sa.Index("fact_uses_by_run", "id"),
)

conflicts = sa.Table(
    "conflicts",
    metadata,
    required("tenant"),
    required("id", key=True),
    required("topic"),
    optional("reported"),
    optional("reported_by"),
    optional("run_id"),
    required("created_at", sa.BigInteger),
    optional("closed_at", sa.BigInteger),
    optional("closed_by"),
    optional("kept"),
    belongs_to_run("conflicts"),
    partial_index(
        "conflicts_one_a_topic", "topic", where="closed_at IS NULL AND reported IS NULL", unique=True
    ),
    sa.Index("conflicts_by_topic", "topic"),
    sa.Index("conflicts_by_age", "tenant", "created_at", "id"),
)

# Facts with the same `side` agree.
conflict_facts = sa.Table(
    "conflict_facts",
    metadata,
    required("conflict_id", key=True),
    required("fact_id", key=True),
    required("tenant"),
    required("side", sa.Integer),
    sa.ForeignKeyConstraint(
        ["conflict_id"], ["conflicts.id"], name="conflict_facts_conflict", ondelete="CASCADE"
    ),
    sa.Index("conflict_facts_by_fact", "fact_id"),
)

quarantines = sa.Table(
    "quarantines",
    metadata,
    required("tenant", key=True),
    required("kind", key=True),
    required("name", key=True),
    required("imposed_by"),
    required("created_at", sa.BigInteger),
)

# `words` is already split and folded, so both databases index exactly the same terms.
VECTOR = "array_to_tsvector(array_remove(string_to_array(words, ' '), '|'))"
_ADD = "INSERT INTO fact_search (rowid, words) SELECT new.position, new.words WHERE new.words <> '';"
_DROP = (
    "INSERT INTO fact_search (fact_search, rowid, words) "
    "SELECT 'delete', old.position, old.words WHERE old.words <> '';"
)
FULL_TEXT_DDL = {
    "postgresql": [
        # Writers set the length of its pending list. See `store.allow_pending_words`.
        f"CREATE INDEX facts_by_word ON facts USING gin ({VECTOR}) WHERE words <> ''",
    ],
    "sqlite": [
        "CREATE VIRTUAL TABLE fact_search USING fts5(words, content = facts, content_rowid = position, "
        "tokenize = ascii, detail = none, columnsize = 0)",
        f"CREATE TRIGGER facts_index AFTER INSERT ON facts BEGIN {_ADD} END",
        f"CREATE TRIGGER facts_unindex AFTER DELETE ON facts BEGIN {_DROP} END",
        "CREATE TRIGGER facts_reindex AFTER UPDATE OF words ON facts WHEN old.words <> new.words "
        f"BEGIN {_DROP} {_ADD} END",
    ],
}


@sa.event.listens_for(facts, "after_create")
def _create_full_text_index(_table: sa.Table, connection: sa.Connection, **_: Any) -> None:
    for statement in FULL_TEXT_DDL[connection.dialect.name]:
        connection.exec_driver_sql(statement)
