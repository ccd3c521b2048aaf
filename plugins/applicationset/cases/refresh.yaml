# The refresh annotation is removed once it is handled.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  metadata: {name: shop, namespace: argocd, annotations: {argocd.argoproj.io/application-set-refresh: "true"}}
  spec:
    generators:
    - list: {elements: [{name: a}]}
    template:
      metadata: {name: "{{name}}"}
      spec:
        project: default
        source: {repoURL: "https://git.example.com/deploy.git", path: "app"}
        destination: {name: in-cluster}
expect:
  objects:
  - options:
      adopt: true
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata:
        finalizers:
        - resources-finalizer.argocd.argoproj.io
        name: a
        namespace: argocd
      spec:
        destination:
          name: in-cluster
        project: default
        source:
          path: app
          repoURL: https://git.example.com/deploy.git
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: Successfully generated parameters for all Applications
      reason: ApplicationSetUpToDate
      status: "False"
      type: ErrorOccurred
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: Successfully generated parameters for all Applications
      reason: ParametersGenerated
      status: "True"
      type: ParametersGenerated
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: "Applications still to be created or deleted: 1"
      reason: ApplicationSetModified
      status: "False"
      type: ResourcesUpToDate
    health:
      message: "Applications still to be created or deleted: 1"
      status: Progressing
    resourcesCount: 0
  health:
    state: Progressing
    message: "Applications still to be created or deleted: 1"
  parentPatch:
    metadata:
      annotations:
        argocd.argoproj.io/application-set-refresh: null
