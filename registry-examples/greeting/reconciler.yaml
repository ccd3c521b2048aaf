apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: greeting
spec:
  for: {apiVersion: examples.wasmop.dev/v1, kind: Greeting}
  plugin:
    source: oci://registry.example.com/plugins/greeting:1.0.0
  permissions:
    manage:
      - {apiGroups: [""], resources: [configmaps]}
