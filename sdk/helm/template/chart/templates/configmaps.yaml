{{- range $index := until (int .Values.replicas) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ $index }}
data:
  message: {{ $.Values.message | quote }}
{{- end }}
