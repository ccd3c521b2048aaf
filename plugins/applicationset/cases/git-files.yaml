# Each file gives an Application, through a Go template.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  metadata: {name: shop, namespace: argocd}
  spec:
    goTemplate: true
    generators:
    - git:
        repoURL: https://git.example.com/deploy.git
        files: [{path: "envs/*/config.yaml"}]
    template:
      metadata: {name: "shop-{{.path.basename}}"}
      spec:
        project: default
        source: {repoURL: "https://git.example.com/deploy.git", path: "{{if gt (int .replicas) 1}}large{{else}}small{{end}}"}
        destination: {name: in-cluster}
sources:
- {url: "https://git.example.com/deploy.git", folder: repository}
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
        name: shop-dev
        namespace: argocd
      spec:
        destination:
          name: in-cluster
        project: default
        source:
          path: small
          repoURL: https://git.example.com/deploy.git
  - options:
      adopt: true
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata:
        finalizers:
        - resources-finalizer.argocd.argoproj.io
        name: shop-prod
        namespace: argocd
      spec:
        destination:
          name: in-cluster
        project: default
        source:
          path: large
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
      message: "Applications still to be created or deleted: 2"
      reason: ApplicationSetModified
      status: "False"
      type: ResourcesUpToDate
    health:
      message: "Applications still to be created or deleted: 2"
      status: Progressing
    resourcesCount: 0
  health:
    state: Progressing
    message: "Applications still to be created or deleted: 2"
  parentPatch:
    metadata:
      annotations:
        applicationset.wasmop.dev/generators: "{\"v\":1,\"yielding\":[\"a9fc364f16\",\"e8285e6269\"]}"
