apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "naming.full" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "shop.labels" . | nindent 4 }}
  annotations:
    checksum: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum }}
spec:
  replicas: {{ .Values.replicas }}
  template:
    spec:
      containers:
        - name: shop
          image: {{ required "image.name is required" .Values.image.name }}:{{ .Values.image.tag }}
