# With automation switched off, drift is reported and left.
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
    syncPolicy: {automated: {enabled: false, prune: true}}
sources:
- {url: "https://git.example.com/deploy.git", folder: repository}
children:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: settings
    namespace: web
    annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:web/settings"}
  data: {colour: red}
expect:
  status:
    controllerNamespace: argocd
    health:
      lastTransitionTime: "2026-01-01T00:00:00Z"
      status: Healthy
    reconciledAt: "2026-01-01T00:00:00Z"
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
    state: Healthy
  prune: false
