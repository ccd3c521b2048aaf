apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: appproject
spec:
  for: {apiVersion: argoproj.io/v1alpha1, kind: AppProject}
  plugin:
    source: oci://registry.example.com/plugins/appproject:1.0.0
  permissions:
    read:
      - {apiGroups: [argoproj.io], resources: [applications], namespaces: ["*"]}
  limits:
    # A deletion reads every Application.
    memory: 512Mi
