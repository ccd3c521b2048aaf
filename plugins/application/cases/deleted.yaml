# The finalizer deletes the highest wave first, and needs no repository.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata: {name: shop, namespace: argocd, finalizers: [resources-finalizer.argocd.argoproj.io]}
  spec:
    project: default
    source: {repoURL: "https://git.example.com/deploy.git", path: app}
    destination: {name: in-cluster, namespace: web}
deleting: true
children:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: low
    namespace: web
    annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:web/low"}
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: high
    namespace: web
    annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:web/high", argocd.argoproj.io/sync-wave: "2"}
expect:
  objects:
  - mode: delete
    options:
      adopt: true
      propagation: foreground
      whenDropped: leave
      whenParentDeleted: leave
    object:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: high
        namespace: web
  status:
    health:
      lastTransitionTime: "2026-01-01T00:00:00Z"
      status: Unknown
    operationState:
      message: one or more tasks are running
      operation:
        info:
        - name: Reason
          value: The Application is being deleted
        initiatedBy: {}
        retry:
          limit: -1
      phase: Running
      startedAt: "2026-01-01T00:00:00Z"
      syncResult:
        resources:
        - group: ""
          hookPhase: Running
          kind: ConfigMap
          message: pruned
          name: high
          namespace: web
          status: Pruned
          syncPhase: Sync
          version: v1
        revision: ""
    reconciledAt: "2026-01-01T00:00:00Z"
    summary: {}
    sync:
      comparedTo:
        destination: {}
      status: Unknown
  health:
    state: Unknown
  requeueAfterMillis: 2000
  parentPatch:
    operation: null
  prune: false
