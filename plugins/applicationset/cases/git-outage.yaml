# With no repository to answer, the call fails and is retried, so no Application is pruned.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  metadata: {name: shop, namespace: argocd}
  spec:
    generators:
    - git:
        repoURL: https://git.example.com/deploy.git
        directories: [{path: "envs/*"}]
    template:
      metadata: {name: "{{path.basename}}"}
      spec:
        project: default
        source: {repoURL: "https://git.example.com/deploy.git", path: "{{path}}"}
        destination: {name: in-cluster}
expect:
  failure:
    reason: ApplicationGenerationFromParamsError
    message: "spec.generators[0].git: the case has no entry in `sources` for HEAD of https://git.example.com/deploy.git"
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: "spec.generators[0].git: the case has no entry in `sources` for HEAD of https://git.example.com/deploy.git"
      reason: ApplicationGenerationFromParamsError
      status: "True"
      type: ErrorOccurred
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: "spec.generators[0].git: the case has no entry in `sources` for HEAD of https://git.example.com/deploy.git"
      reason: ErrorOccurred
      status: "False"
      type: ParametersGenerated
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: "spec.generators[0].git: the case has no entry in `sources` for HEAD of https://git.example.com/deploy.git"
      reason: ApplicationGenerationFromParamsError
      status: "False"
      type: ResourcesUpToDate
    health:
      message: "spec.generators[0].git: the case has no entry in `sources` for HEAD of https://git.example.com/deploy.git"
      status: Degraded
    resourcesCount: 0
