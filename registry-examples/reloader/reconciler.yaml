apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: reloader
spec:
  for:
    apiVersion: apps/v1
    kind: Deployment
    annotations: {reloader.wasmop.dev/auto: "true"}
  plugin:
    source: oci://registry.example.com/plugins/reloader:1.0.0
  permissions:
    patch:
      - {apiGroups: [apps], resources: [deployments]}
    read:
      - {apiGroups: [""], resources: [configmaps, secrets]}
