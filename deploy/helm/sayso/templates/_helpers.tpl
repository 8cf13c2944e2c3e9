{{/* Each of these takes (dict "root" $ "part" NAME), where NAME is web, steps, tools, migrate or archive. */}}

{{- define "sayso.name" -}}
{{ printf "%s-%s" .root.Release.Name .part | quote }}
{{- end }}

{{- define "sayso.selector" -}}
app.kubernetes.io/name: sayso
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{- define "sayso.metadata" -}}
name: {{ include "sayso.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "sayso.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "sayso.podMetadata" -}}
labels:
  {{- include "sayso.selector" . | nindent 2 }}
annotations: {{ toJson .root.Values.podAnnotations }}
{{- end }}

{{/* Only commands read archives. One writes them on a schedule, and operators run the others in web. */}}
{{- define "sayso.hasArchives" -}}
{{ if and .root.Values.archive.claim (has .part (list "web" "archive")) }}yes{{ end }}
{{- end }}

{{/* What every pod's spec has, apart from its container. */}}
{{- define "sayso.pod" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .part -}}
automountServiceAccountToken: false
# A Service's variables would begin with SAYSO_, as Sayso's settings do.
enableServiceLinks: false
{{- with $own.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch  # or each start would visit every archive
  seccompProfile: {type: RuntimeDefault}
volumes:
  - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
  - {name: home, emptyDir: {sizeLimit: 1Gi}}
  {{- if and $values.siteConfigMap (ne .part "migrate") }}
  - {name: site, configMap: {name: {{ quote $values.siteConfigMap }}}}
  {{- end }}
  {{- if include "sayso.hasArchives" . }}
  - {name: archives, persistentVolumeClaim: {claimName: {{ quote $values.archive.claim }}}}
  {{- end }}
  {{- range concat ($values.volumes | default list) ($own.volumes | default list) }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* What every container has, apart from its arguments and probes. */}}
{{- define "sayso.container" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .part -}}
name: {{ .part }}
image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
command: [sayso]
resources: {{ toJson $own.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- with $own.secret }}
envFrom:
  - secretRef: {name: {{ quote . }}}
{{- end }}
env:
  {{- $shared := list "SAYSO_DATABASE_URL" }}
  {{- if ne .part "migrate" }}
  {{- $shared = append $shared "SAYSO_SECRET_KEY" }}
  {{- end }}
  {{- if has .part (list "web" "steps" "tools") }}
  {{- $shared = append $shared "SAYSO_BROKER_URL" }}
  {{- end }}
  {{- range $shared }}
  - name: {{ . }}
    valueFrom:
      secretKeyRef: {name: {{ quote $values.sharedSecret }}, key: {{ . }}}
  {{- end }}
  {{- $usual := dict "SAYSO_CONFIG" "/site/sayso.yaml" "SAYSO_PUBLIC_URL" $values.publicUrl }}
  {{- if include "sayso.hasArchives" . }}
  {{- $_ := set $usual "SAYSO_ARCHIVE_DIR" "/archives" }}
  {{- end }}
  {{- range $name, $value := mergeOverwrite $usual ($values.env | default dict) }}
  {{- /* Kubernetes would put a secret in place of $(NAME), and reads $$ as $. */}}
  - {name: {{ quote $name }}, value: {{ replace "$" "$$" $value | toJson }}}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: home, mountPath: /home/sayso}
  {{- if and $values.siteConfigMap (ne .part "migrate") }}
  # The folder and not the file, as Kubernetes never updates a subPath.
  - {name: site, mountPath: /site, readOnly: true}
  {{- end }}
  {{- if include "sayso.hasArchives" . }}
  - {name: archives, mountPath: /archives, readOnly: {{ ne .part "archive" }}}
  {{- end }}
  {{- range concat ($values.volumeMounts | default list) ($own.volumeMounts | default list) }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
