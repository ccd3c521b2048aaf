apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "naming.full" . }}
  labels: {region: {{ .Values.global.region }}}
spec:
  resources: {requests: {storage: {{ .Values.size }}Gi}}
