{{- range $part := list "web" "steps" "tools" }}
{{- $it := dict "root" $ "part" $part }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sayso.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  # No pod is ready while the database is down, and that should not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sayso.selector" $it | nindent 6 }}
{{- end }}
