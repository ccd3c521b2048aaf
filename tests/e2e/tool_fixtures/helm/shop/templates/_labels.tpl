{{- define "shop.labels" -}}
app: {{ include "naming.full" . }}
version: {{ .Chart.AppVersion | quote }}
managed-by: {{ .Release.Service }}
{{- end }}
