apiVersion: apps/v1
kind: Deployment
metadata:
  name: reloader-sample
  annotations:
    reloader.wasmop.dev/auto: "true"
spec:
  selector:
    matchLabels: {app: reloader-sample}
  template:
    metadata:
      labels: {app: reloader-sample}
    spec:
      containers:
        - name: app
          image: registry.k8s.io/pause:3.10
          envFrom:
            - configMapRef: {name: reloader-sample}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: reloader-sample
data:
  LEVEL: info
