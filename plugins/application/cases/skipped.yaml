# A skipped Application is left alone, and refuses actions.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata: {name: shop, namespace: argocd, annotations: {argocd.argoproj.io/skip-reconcile: "true"}}
  spec:
    project: default
    source: {repoURL: "https://git.example.com/deploy.git", path: app}
    destination: {name: in-cluster, namespace: web}
    syncPolicy: {automated: {}}
sources:
- {url: "https://git.example.com/deploy.git", folder: repository}
action: {name: sync}
expect:
  prune: false
  refusedAction: the Application is paused; remove argocd.argoproj.io/skip-reconcile
