# The sync action starts an operation in the user's name.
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
objects:
- {apiVersion: v1, kind: Namespace, metadata: {name: web}}
sources:
- {url: "https://git.example.com/deploy.git", folder: repository}
action: {name: sync}
expect:
  objects:
  - options:
      adopt: true
      applyAs: clientSide
      whenDropped: leave
      whenParentDeleted: leave
    object:
      apiVersion: v1
      data:
        colour: blue
      kind: ConfigMap
      metadata:
        annotations:
          argocd.argoproj.io/tracking-id: shop:/ConfigMap:web/settings
        name: settings
        namespace: web
  status:
    controllerNamespace: argocd
    health:
      lastTransitionTime: "2026-01-01T00:00:00Z"
      status: Missing
    operationState:
      message: one or more tasks are running
      operation:
        info:
        - name: Request
          value: "1"
        initiatedBy:
          username: wasmop action
        retry: {}
        sync:
          revision: ""
      phase: Running
      startedAt: "2026-01-01T00:00:00Z"
      syncResult:
        resources:
        - group: ""
          hookPhase: Running
          kind: ConfigMap
          name: settings
          namespace: web
          syncPhase: Sync
          version: v1
        revision: "1111111111111111111111111111111111111111"
        source:
          path: app
          repoURL: https://git.example.com/deploy.git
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
    state: Missing
  events:
  - type: Normal
    reason: OperationStarted
    message: Initiated sync
  requeueAfterMillis: 2000
  parentPatch:
    operation:
      info:
      - name: Request
        value: "1"
      initiatedBy:
        username: wasmop action
      retry: {}
      sync:
        revision: ""
  prune: false
