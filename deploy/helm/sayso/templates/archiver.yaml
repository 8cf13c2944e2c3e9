{{- /* Stopping removes it with its pods, so that none runs beside a migration. A move that is cut short loses nothing. */ -}}
{{- if and .Values.archive.claim .Values.archive.schedule (not .Values.stopped) }}
{{- $it := dict "root" $ "part" "archive" }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "sayso.metadata" $it | nindent 2 }}
spec:
  schedule: {{ quote .Values.archive.schedule }}
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        metadata:
          {{- include "sayso.podMetadata" $it | nindent 10 }}
        spec:
          {{- include "sayso.pod" $it | nindent 10 }}
          restartPolicy: Never
          containers:
            - {{ include "sayso.container" $it | indent 14 | trim }}
              args: [archive, move, --older-than, {{ quote .Values.archive.olderThan }}]
{{- end }}
