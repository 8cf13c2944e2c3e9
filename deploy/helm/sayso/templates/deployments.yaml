{{- range $part := list "web" "steps" "tools" }}
{{- $it := dict "root" $ "part" $part }}
{{- $own := get $.Values $part }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sayso.metadata" $it | nindent 2 }}
spec:
  {{- if $.Values.stopped }}
  replicas: 0
  {{- else if not ($own.autoscaling).enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  # A new pod that refuses the schema or the configuration then takes no old one's place.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "sayso.selector" $it | nindent 6 }}
  template:
    metadata:
      {{- include "sayso.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "sayso.pod" $it | nindent 6 }}
      # A worker drains for up to 25 s. A write that is cut short has an unknown outcome.
      terminationGracePeriodSeconds: 45
      # The pod's first process then reaps what MCP servers leave behind.
      shareProcessNamespace: true
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "sayso.selector" $it | nindent 14 }}
      containers:
        - {{ include "sayso.container" $it | indent 10 | trim }}
          {{- if eq $part "web" }}
          args: [serve, --host, 0.0.0.0, --port, "8000"]
          ports: [{name: http, containerPort: 8000}]
          # Requests keep coming until every proxy has heard that the pod is leaving.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- else }}
          args: [worker, --queue, {{ $part }}, --health-host, 0.0.0.0, --health-port, "8001"]
          ports: [{name: http, containerPort: 8001}]
          {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          # Not /readyz: a restart mends no database, and loses the result of a write under way.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 6
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 6
            failureThreshold: 3
{{- end }}
