{{- $it := dict "root" $ "part" "web" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "sayso.metadata" $it | nindent 2 }}
spec:
  selector:
    {{- include "sayso.selector" $it | nindent 4 }}
  ports: [{name: http, port: 8000, targetPort: http}]
