apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: applicationset
spec:
  for: {apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet}
  plugin:
    source: oci://registry.example.com/plugins/applicationset:1.0.0
  tools:
    # Loaded when a set first has `goTemplate: true`.
    gotemplate:
      source: oci://registry.example.com/tools/gotemplate:1.0.0
  config:
    controlPlaneNamespace: argocd
  permissions:
    manage:
      - {apiGroups: [argoproj.io], resources: [applications]}
    read:
      - {apiGroups: [argoproj.io], resources: [applications]}
      - {apiGroups: [argoproj.io], resources: [appprojects], namespaces: [argocd]}
      - {apiGroups: [""], resources: [secrets], namespaces: [argocd]}
      - apiGroups: [""]
        resources: [configmaps]
        namespaces: [argocd]
        resourceNames: [argocd-ssh-known-hosts-cm, argocd-tls-certs-cm, argocd-cmd-params-cm]
    # Where git generators may read. Narrow it to your own servers.
    sources: ["*"]
  limits:
    # Each call is given all of a set's Applications, with their status.
    memory: 512Mi
    time: 30s
