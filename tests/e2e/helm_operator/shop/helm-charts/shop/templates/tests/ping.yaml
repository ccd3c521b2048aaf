apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-ping
  annotations:
    "helm.sh/hook": test
spec:
  containers: [{name: ping, image: ping}]
