# Only a comment, unless the cluster serves the kind.
{{- if .Capabilities.APIVersions.Has "monitoring.example.com/v1/Monitor" }}
apiVersion: monitoring.example.com/v1
kind: Monitor
metadata: {name: shop}
{{- end }}
---
apiVersion: v1
kind: List
items:
  {{- range list "reader" "writer" }}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ . }}}}
  {{- end }}
