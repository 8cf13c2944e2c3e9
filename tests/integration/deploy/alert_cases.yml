# For `promtool test rules`. Five hours, in which each alert fires for what is "ill" and not for what is "well".
rule_files: [../../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="sayso", instance="ill"}', values: 0x300}
      - {series: 'up{job="sayso", instance="well"}', values: 1x300}
      - {series: 'sayso_workers{queue="ill"}', values: 0x300}
      - {series: 'sayso_workers{queue="well"}', values: 1x300}
      - {series: 'sayso_queue_oldest_seconds{awaits="worker", tenant="ill"}', values: 61x300}
      - {series: 'sayso_queue_oldest_seconds{awaits="worker", tenant="well"}', values: 59x300}
      - {series: 'sayso_attention{kind="unknown_outcomes", tenant="ill"}', values: 1x300}
      - {series: 'sayso_attention{kind="unknown_outcomes", tenant="well"}', values: 0x300}
      - {series: 'sayso_runs_total{stop_reason="dependency_unavailable", tenant="ill"}', values: 0+1x300}
      - {series: 'sayso_runs_total{stop_reason="dependency_unavailable", tenant="well"}', values: 0+1x300}
      - {series: 'sayso_runs_total{stop_reason="accepted", tenant="ill"}', values: 0+2x300}
      - {series: 'sayso_runs_total{stop_reason="accepted", tenant="well"}', values: 0+9x300}
      - {series: 'sayso_runs_total{stop_reason="provider_blocked", tenant="ill"}', values: 0x280 1x20}
      - {series: 'sayso_runs_total{stop_reason="provider_blocked", tenant="well"}', values: 1x300}
      - {series: 'sayso_attention{kind="changed_contracts", tenant="ill"}', values: 1x300}
      - {series: 'sayso_attention{kind="changed_contracts", tenant="well"}', values: 0x300}
      - {series: 'sayso_attention{kind="switched_agents", tenant="ill"}', values: 1x300}
      - {series: 'sayso_attention{kind="switched_agents", tenant="well"}', values: 0x300}
      - {series: 'sayso_outbox_oldest_seconds{tenant="ill"}', values: 301x300}
      - {series: 'sayso_outbox_oldest_seconds{tenant="well"}', values: 299x300}
      - {series: 'sayso_attention{kind="undeliverable_messages", tenant="ill"}', values: 1x300}
      - {series: 'sayso_attention{kind="undeliverable_messages", tenant="well"}', values: 0x300}
      - {series: 'sayso_queue_oldest_seconds{awaits="person", tenant="ill"}', values: 14401x300}
      - {series: 'sayso_queue_oldest_seconds{awaits="person", tenant="well"}', values: 14399x300}
      - {series: 'sayso_pauses{tenant="ill"}', values: 1x300}
      - {series: 'sayso_pauses{tenant="well"}', values: 0x200 1x100}
      - {series: 'sayso_canary_misses_total{tenant="ill"}', values: 0x280 1x20}
      - {series: 'sayso_canary_misses_total{tenant="well"}', values: 1x300}
      - {series: 'sayso_incidents_total{tenant="ill"}', values: 0x280 1x20}
      - {series: 'sayso_incidents_total{tenant="well"}', values: 1x300}
    promql_expr_test:
      - expr: count by (alertname, instance, queue, tenant) (ALERTS{alertstate="firing"})
        eval_time: 5h
        exp_samples:
          - {labels: '{alertname="SaysoDown", instance="ill"}', value: 1}
          - {labels: '{alertname="SaysoNoWorker", queue="ill"}', value: 1}
          - {labels: '{alertname="SaysoWorkIsLate", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoUnknownOutcome", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoDependencyFailing", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoProviderBlocked", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoContractChanged", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoAgentSwitched", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoOutboxIsLate", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoUndeliverableMessages", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoPersonIsLate", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoLeftPaused", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoCanaryMissed", tenant="ill"}', value: 1}
          - {labels: '{alertname="SaysoIncidentReported", tenant="ill"}', value: 1}
