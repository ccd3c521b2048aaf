# Without automation, a missing object is reported and nothing is applied.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata: {name: shop, namespace: argocd}
  spec:
    project: default
    source: {repoURL: "https://git.example.com/deploy.git", path: app}
    destination: {name: in-cluster, namespace: web}
time: 2026-03-01T12:00:00Z
sources:
- {url: "https://git.example.com/deploy.git", folder: repository}
expect:
  status:
    controllerNamespace: argocd
    health:
      lastTransitionTime: "2026-03-01T12:00:00Z"
      status: Missing
    reconciledAt: "2026-03-01T12:00:00Z"
    resourceHealthSource: appTree
    resources:
    - kind: ConfigMap
      name: settings
      namespace: web
      status: OutOfSync
      version: v1
    sourceType: Directory
    summary: {}
    sync:
      comparedTo:
        destination:
          name: in-cluster
          namespace: web
        source:
          path: app
          repoURL: https://git.example.com/deploy.git
      revision: "1111111111111111111111111111111111111111"
      status: OutOfSync
  health:
    state: Missing
  prune: false
