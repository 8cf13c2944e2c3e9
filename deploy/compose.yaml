# docs/how-to/operations.md says how to start this. Shared settings come from .env, and each process's own
# secrets from its file in secrets/.
name: sayso

x-environment: &environment
  SAYSO_CONFIG: /site/sayso.yaml
  SAYSO_DATABASE_URL: postgresql://sayso:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/sayso
  SAYSO_BROKER_URL: redis://redis:6379/0
  SAYSO_SECRET_KEY: ${SAYSO_SECRET_KEY:?set it in .env}
  SAYSO_PUBLIC_URL: ${SAYSO_PUBLIC_URL:-http://localhost:8000}
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

x-sayso: &sayso
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment: *environment
  # The folder and not the file, or an editor that replaces the file would hide the change.
  volumes: [&site "${SAYSO_SITE:?set it in .env}:/site:ro"]
  networks: [default, storage]
  init: true  # reaps what MCP servers leave behind
  read_only: true
  tmpfs: [/tmp, "/home/sayso:uid=10001"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-long-running: &long-running
  <<: *sayso
  restart: unless-stopped
  # A worker drains for up to 25 s. Docker's usual 10 s would leave writes with an unknown outcome.
  stop_grace_period: 45s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    shm_size: 256m
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [storage]
    healthcheck:
      # Over TCP, since the server that first sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sayso]
      interval: 2s
      retries: 60

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds only wake-ups, which the ledger sends again.
    command: [redis-server, --save, "", --appendonly, "no", --maxmemory-policy, noeviction]
    networks: [storage]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  migrate:
    <<: *sayso
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *long-running
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      SAYSO_METRICS_TOKEN: ${SAYSO_METRICS_TOKEN:?set it in .env}
      SAYSO_ARCHIVE_DIR: /archives
    env_file: [{path: secrets/web.env, required: false}]
    volumes: [*site, "archives:/archives"]
    networks: [default, storage, monitoring]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/readyz')
      interval: 10s
      start_period: 30s

  steps:
    <<: *long-running
    command: [worker, --queue, steps]
    env_file: [{path: secrets/steps.env, required: false}]

  tools:
    <<: *long-running
    command: [worker, --queue, tools]
    env_file: [{path: secrets/tools.env, required: false}]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [metrics_token]
    networks: [monitoring]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    networks: [monitoring]
    ports: ["127.0.0.1:3000:3000"]

networks:
  storage: {internal: true}
  monitoring: {}

secrets:
  metrics_token: {environment: SAYSO_METRICS_TOKEN}

volumes:
  archives: {}
  postgres: {}
  prometheus: {}
  grafana: {}
