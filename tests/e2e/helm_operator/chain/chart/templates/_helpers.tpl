{{- define "endpoint" }}
{{- lookup "example.test/v1" "Database" .Release.Namespace .Release.Name | dig "status" "endpoint" "" }}
{{- end }}

{{- define "wasmop.status" }}
endpoint: {{ include "endpoint" . }}
{{- end }}
