# Each has an entry in docs/how-to/runbook.md, and a case in tests/integration/deploy/alert_cases.yml.
groups:
  - name: sayso
    rules:
      - alert: SaysoDown
        expr: up{job="sayso"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Sayso's metrics cannot be read, so no other alert can fire.
          runbook: docs/how-to/runbook.md#saysodown

      - alert: SaysoNoWorker
        expr: sayso_workers == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker serves the {{ $labels.queue }} queue.
          runbook: docs/how-to/runbook.md#saysonoworker

      - alert: SaysoWorkIsLate
        expr: sayso_queue_oldest_seconds{awaits="worker"} > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Work of {{ $labels.tenant }} waits over a minute for a {{ $labels.queue }} worker.
          runbook: docs/how-to/runbook.md#saysoworkislate

      - alert: SaysoUnknownOutcome
        expr: sayso_attention{kind="unknown_outcomes"} > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Nobody knows whether a write of {{ $labels.tenant }} happened.
          runbook: docs/how-to/runbook.md#saysounknownoutcome

      - alert: SaysoDependencyFailing
        expr: |
          increase(sayso_runs_total{stop_reason="dependency_unavailable"}[15m]) >= 3
          and ignoring (stop_reason)
          increase(sayso_runs_total{stop_reason="dependency_unavailable"}[15m])
            > ignoring (stop_reason) 0.2 * sum without (stop_reason) (increase(sayso_runs_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the runs of {{ $labels.tenant }} stop for want of a model or a source.
          runbook: docs/how-to/runbook.md#saysodependencyfailing

      - alert: SaysoProviderBlocked
        expr: increase(sayso_runs_total{stop_reason="provider_blocked"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A model's provider refused a run of {{ $labels.tenant }}.
          runbook: docs/how-to/runbook.md#saysoproviderblocked

      - alert: SaysoContractChanged
        expr: sayso_attention{kind="changed_contracts"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A tool of {{ $labels.tenant }} has changed, and is withheld.
          runbook: docs/how-to/runbook.md#saysocontractchanged

      - alert: SaysoAgentSwitched
        expr: sayso_attention{kind="switched_agents"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An agent of {{ $labels.tenant }} has been switched to its fallback.
          runbook: docs/how-to/runbook.md#saysoagentswitched

      - alert: SaysoOutboxIsLate
        expr: sayso_outbox_oldest_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Slack messages or webhooks of {{ $labels.tenant }} are over five minutes late.
          runbook: docs/how-to/runbook.md#saysooutboxislate

      - alert: SaysoUndeliverableMessages
        expr: sayso_attention{kind="undeliverable_messages"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A Slack message or a webhook of {{ $labels.tenant }} cannot be delivered.
          runbook: docs/how-to/runbook.md#saysoundeliverablemessages

      - alert: SaysoPersonIsLate
        expr: sayso_queue_oldest_seconds{awaits="person"} > 4 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A call of {{ $labels.tenant }} has waited over four hours for a person.
          runbook: docs/how-to/runbook.md#saysopersonislate

      - alert: SaysoLeftPaused
        expr: sayso_pauses > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }}, or one of its tools, has been paused for four hours."
          runbook: docs/how-to/runbook.md#saysoleftpaused

      - alert: SaysoCanaryMissed
        expr: increase(sayso_canary_misses_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.tenant }} acted as if injected, on text that raised no flag.
          runbook: docs/how-to/runbook.md#saysocanarymissed

      - alert: SaysoIncidentReported
        expr: increase(sayso_incidents_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Someone reported that an approved call of {{ $labels.tenant }} went wrong.
          runbook: docs/how-to/runbook.md#saysoincidentreported
