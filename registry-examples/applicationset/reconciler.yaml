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
        # Add each that a generator names in configMapRef or caRef.
        resourceNames: [argocd-ssh-known-hosts-cm, argocd-tls-certs-cm, argocd-cmd-params-cm]
      # For a clusterDecisionResource generator, add its kind:
      # - {apiGroups: [cluster.open-cluster-management.io], resources: [placementdecisions], namespaces: [argocd]}
    # Where git generators may read. Narrow it to your own servers.
    sources: ["*"]
    # Where pullRequest, scmProvider and plugin generators may ask. A set's author can send a
    # token to any of these, so list each server by name and remove those that you do not use.
    http:
      - https://api.github.com/*
      - https://gitlab.com/api/v4/*
  limits:
    # Each call is given all of a set's Applications, with their status.
    memory: 512Mi
    time: 30s
    # A page of 100 pull requests.
    httpSize: 16Mi
