{{- range $part := list "steps" "tools" }}
{{- $it := dict "root" $ "part" $part }}
{{- $own := get $.Values $part }}
{{- if and $own.autoscaling.enabled (not $.Values.stopped) }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "sayso.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "sayso.name" $it }}}
  minReplicas: {{ $own.replicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  metrics:
    # More workers shorten no wait for a model, a tool or a person, so those are left out.
    - type: External
      external:
        metric:
          name: sayso_queue_depth
          selector:
            matchLabels: {queue: {{ $part }}, awaits: worker}
        target: {type: AverageValue, averageValue: {{ quote $own.autoscaling.waitingPerPod }}}
  behavior:
    # Nothing waits while there are just enough workers, so take them away slowly.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
{{- end }}
{{- end }}
