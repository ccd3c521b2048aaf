{{- range $name, $hook := dict "migrate" "pre-install,pre-upgrade" "seed" "post-install" "backup" "pre-delete" "notify" "post-delete" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  annotations:
    helm.sh/hook: {{ $hook }}
    {{- if eq $name "seed" }}
    helm.sh/hook-delete-policy: hook-succeeded
    {{- end }}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: job
          image: job:{{ eq $name "migrate" | ternary $.Values.migration "succeed" }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-setup
  annotations:
    helm.sh/hook: pre-install
    helm.sh/hook-weight: "-1"
