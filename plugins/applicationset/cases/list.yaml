# A list gives its elements and then its YAML.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  metadata: {name: shop, namespace: argocd}
  spec:
    generators:
    - list:
        elements: [{name: a, values: {x: "1"}}]
        elementsYaml: "- {name: b, values: {x: 2}}"
    template:
      metadata: {name: "{{name}}"}
      spec:
        project: default
        source: {repoURL: "https://git.example.com/deploy.git", path: "v{{values.x}}"}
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
          path: v1
          repoURL: https://git.example.com/deploy.git
  - options:
      adopt: true
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata:
        finalizers:
        - resources-finalizer.argocd.argoproj.io
        name: b
        namespace: argocd
      spec:
        destination:
          name: in-cluster
        project: default
        source:
          path: v2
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
