{{/* Each of these takes (dict "root" $ "part" NAME), where NAME is web, steps, tools or migrate. */}}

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

{{/* What every pod's spec has, apart from its container. */}}
{{- define "sayso.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
# A Service's variables would begin with SAYSO_, as Sayso's settings do.
enableServiceLinks: false
{{- with (get $values .part).serviceAccountName }}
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
  seccompProfile: {type: RuntimeDefault}
volumes:
  - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
  - {name: home, emptyDir: {sizeLimit: 1Gi}}
  {{- if and $values.siteConfigMap (ne .part "migrate") }}
  - {name: site, configMap: {name: {{ quote $values.siteConfigMap }}}}
  {{- end }}
  {{- range $values.volumes }}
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
  {{- $shared = concat $shared (list "SAYSO_BROKER_URL" "SAYSO_SECRET_KEY") }}
  {{- end }}
  {{- range $shared }}
  - name: {{ . }}
    valueFrom:
      secretKeyRef: {name: {{ quote $values.sharedSecret }}, key: {{ . }}}
  {{- end }}
  {{- $usual := dict "SAYSO_CONFIG" "/site/sayso.yaml" "SAYSO_PUBLIC_URL" $values.publicUrl }}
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
  {{- range $values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
