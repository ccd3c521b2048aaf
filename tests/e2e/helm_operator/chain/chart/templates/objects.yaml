{{- $endpoint := include "endpoint" . }}
apiVersion: example.test/v1
kind: Database
metadata:
  name: {{ .Release.Name }}
  annotations:
    helm.wasmop.dev/ready-when: self.status.phase == "Available"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
  annotations:
    helm.wasmop.dev/wave: "1"
    {{- if not $endpoint }}
    helm.wasmop.dev/waits-for: the database's endpoint
    {{- end }}
data:
  endpoint: {{ quote $endpoint }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-last
  annotations:
    helm.wasmop.dev/wave: "2"
{{- if and .Values.report $endpoint }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-report
{{- end }}
