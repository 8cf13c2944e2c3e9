{{- /*
A running process must not see the tables change, so the hook runs only when the release has no pods.
Pods that are still draining count. `helm template` cannot look, and always renders the hook.
*/ -}}
{{- $isInUse := false }}
{{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
{{- $labels := .metadata.labels | default dict }}
{{- if and
  (eq (get $labels "app.kubernetes.io/name") "sayso")
  (eq (get $labels "app.kubernetes.io/instance") $.Release.Name)
  (ne (get $labels "app.kubernetes.io/component") "migrate")
  (not (has .status.phase (list "Succeeded" "Failed"))) }}
{{- $isInUse = true }}
{{- end }}
{{- end }}
{{- if not $isInUse }}
{{- $it := dict "root" $ "part" "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "sayso.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # A Job that fails stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  template:
    metadata:
      {{- include "sayso.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "sayso.pod" $it | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "sayso.container" $it | indent 10 | trim }}
          args: [migrate]
{{- end }}
