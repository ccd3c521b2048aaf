apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  values: {{ toJson .Values | quote }}
  big: "{{ .Values.big }}"
  greeting: {{ tpl .Values.greeting . | quote }}
  release: {{ toJson .Release | quote }}
  kubernetes: {{ toJson .Capabilities.KubeVersion | quote }}
  apis: {{ join " " .Capabilities.APIVersions }}
  helm: {{ .Capabilities.HelmVersion.Version | splitList "+" | first }}
  lookup: {{ lookup "v1" "Secret" "default" "password" | toJson | quote }}
  noon: {{ dateInZone "15:04" 43200 "Asia/Tokyo" | quote }}
  toml: {{ toToml .Values.image | quote }}
  {{- (.Files.Glob "files/**").AsConfig | nindent 2 }}
