"""Fills PostgreSQL with a made-up past for the tenant `site`: one event for each call."""

import sqlalchemy as sa

from tests.support.deployment import Deployment

# Ninety days of runs with five calls each, to twenty tools. A tenth of the calls go to twenty approvers.
_FILL = (
    """INSERT INTO runs (tenant, id, person, private, untrusted, secret, request_digest, planner_kind,
        planner, config_version, status, stop_reason, steps, max_steps, max_repeats, cost, max_cost,
        time_left, working_calls, waiting_calls, last_seq, last_hash, created_at, finished_at)
    SELECT 'site', 'run_' || n, 'asker', FALSE, FALSE, FALSE, '', 'agent', 'helper', '', 'finished',
        CASE WHEN n % 20 > 0 THEN 'accepted' ELSE 'loop_detected' END,
        5, 5, 3, 0, 0, 0, 0, 0, 0, '', at - n * 7919::bigint % 60000, at
    FROM (SELECT n, now - (:calls - 5 * n) * (7776000000 / :calls) AS at
        FROM generate_series(0, :calls / 5) n, clock) spread""",
    """INSERT INTO calls (tenant, id, run_id, step, position, tool, source, effect, status, verdict, rule,
        proposal_key, digest, holds_key, has_facts, attempts, created_at, closed_at)
    SELECT 'site', 'call_' || md5(n::text), 'run_' || n / 5, n % 5, 0, 'tool_' || tool, 'erp', 'write',
        CASE WHEN lot < 85 THEN 'succeeded' WHEN lot < 88 THEN 'denied' WHEN lot < 90 THEN 'invalid'
            WHEN lot < 98 THEN 'succeeded' WHEN lot = 98 THEN 'rejected' ELSE 'expired' END,
        CASE WHEN lot < 85 THEN 'allow' WHEN lot < 88 THEN 'deny' WHEN lot >= 90 THEN 'ask' END,
        CASE WHEN n % 3 > 0 THEN 'rule_' || tool % 8 END,
        repeat(md5(n::text), 2), repeat(md5(n::text), 2), FALSE, FALSE, 1, at, at
    FROM (SELECT n, n % 100 AS lot, n / 7 % 20 AS tool, now - (:calls - n) * (7776000000 / :calls) AS at
        FROM generate_series(1, :calls) n, clock) spread""",
    """INSERT INTO approvals (tenant, id, run_id, call_id, tool, digest, requester, approvers, rule, reason,
        cause, status, created_at, edits, asked_at, expires_at, closed_at)
    SELECT tenant, 'apr_' || md5(id), run_id, id, tool, digest, 'asker', 'default', rule,
        'a write needs approval', CASE WHEN rule IS NULL THEN 'default' ELSE 'rule' END,
        replace(status, 'succeeded', 'approved'), created_at, (random() < 0.05)::int, created_at, created_at,
        created_at
    FROM calls WHERE verdict = 'ask'""",
    """INSERT INTO votes (tenant, approval_id, number, person, approvers, verdict, digest, door, asked_at,
        created_at)
    SELECT tenant, id, 1, 'approver_' || floor(random() * 20), approvers,
        CASE WHEN status = 'rejected' THEN 'reject' WHEN edits > 0 THEN 'edit' ELSE 'approve' END,
        digest, 'slack', asked_at, asked_at + random() * 600000
    FROM approvals WHERE status <> 'expired'""",
    """INSERT INTO incidents SELECT tenant, id, 'operator', closed_at
    FROM approvals WHERE status = 'approved' AND random() < 0.01""",
    """INSERT INTO events (tenant, run_id, seq, type, at, data, hash)
    SELECT tenant, run_id, step, CASE WHEN random() < 0.005 THEN 'injection_flagged' ELSE 'call_proposed' END,
        created_at, '{}', ''
    FROM calls""",
)


def fill(deployment: Deployment, calls: int) -> None:
    with deployment.ledger.engine.connect().execution_options(sayso_begin=None) as connection:
        # The references hold by construction, and checking each row's would take most of the time.
        connection.execute(sa.text("SET session_replication_role = replica"))
        for statement in _FILL:
            connection.execute(sa.text(statement.replace(":calls", str(calls))))
        connection.execute(sa.text("VACUUM ANALYZE"))  # as autovacuum would have, over those months
