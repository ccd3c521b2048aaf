apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: application
spec:
  for: {apiVersion: argoproj.io/v1alpha1, kind: Application}
  plugin:
    source: oci://registry.example.com/plugins/application:1.0.0
  # Each is loaded when an Application first needs it.
  tools:
    kustomize:
      source: oci://registry.example.com/tools/kustomize:1.0.0
    helm:
      source: oci://registry.example.com/tools/helm:1.0.0
    # Runs the health scripts of argocd-cm, which `read` below covers, and of config.healthScripts.
    lua:
      source: oci://registry.example.com/tools/lua:1.0.0
      limits: {memory: 192Mi, time: 5s}
    jsonnet:
      source: oci://registry.example.com/tools/jsonnet:1.0.0
  config:
    controlPlaneNamespace: argocd
  # As wide as a stock Argo CD's. Whoever can write an Application in argocd can use all of it,
  # unless an AppProject says otherwise.
  permissions:
    manage:
      - {apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScoped: true}
    read:
      - {apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScoped: true}
    sources: ["*"]
    clusters: ["*"]
  # With --metrics-addr, which has no login, /metrics names this many Applications.
  metrics: {parents: 1000}
  # Room for a chart with thousands of objects, or with large CRDs.
  limits:
    memory: 512Mi
    time: 30s
    wait: 10m
    resultSize: 64Mi
    objects: 5000
    hostCalls: 50000
    watches: 3000
