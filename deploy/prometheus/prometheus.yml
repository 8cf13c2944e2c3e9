global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: sayso
    authorization:
      credentials_file: /run/secrets/metrics_token
    # One address. Every server reports the whole installation, so a second would double each sum.
    static_configs:
      - targets: ["web:8000"]
