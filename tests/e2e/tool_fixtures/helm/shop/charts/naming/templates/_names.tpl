{{- define "naming.full" }}{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 63 }}{{ end }}
