# As version 1 of the original left it. Nothing has changed, so nothing runs.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: pulumi.com/v1
  kind: Stack
  metadata: {name: nginx, finalizers: [finalizer.stack.pulumi.com]}
  spec: {stack: example/nginx/dev, projectRepo: "https://git.example.com/infra/nginx", branch: refs/heads/main}
  status:
    observedGeneration: 1
    outputs: {replicas: 1}
    lastUpdate:
      state: succeeded
      lastAttemptedCommit: 5c1e0b7d9a3f4e2c8b6a1d0f7e9c3b5a2d4f6e81
      lastSuccessfulCommit: 5c1e0b7d9a3f4e2c8b6a1d0f7e9c3b5a2d4f6e81
      lastResyncTime: "2025-12-01T00:00:00Z"
sources:
  - {url: "https://git.example.com/infra/nginx", folder: program, resolved: 5c1e0b7d9a3f4e2c8b6a1d0f7e9c3b5a2d4f6e81}
expect:
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: the stack has been processed and is up to date
      observedGeneration: 1
      reason: ProcessingCompleted
      status: "True"
      type: Ready
    lastUpdate:
      lastAttemptedCommit: 5c1e0b7d9a3f4e2c8b6a1d0f7e9c3b5a2d4f6e81
      lastResyncTime: "2025-12-01T00:00:00Z"
      lastSuccessfulCommit: 5c1e0b7d9a3f4e2c8b6a1d0f7e9c3b5a2d4f6e81
      state: succeeded
    observedGeneration: 1
    outputs:
      replicas: 1
    projectInfo:
      name: nginx
      runtime: yaml
  health:
    state: Healthy
    message: the stack has been processed and is up to date
  parentPatch:
    metadata:
      annotations:
        stack.wasmop.dev/record: "{\"count\":0,\"deployed\":{\"to\":{\"backend\":\"\",\"project\":\"nginx\",\"stack\":\"example/nginx/dev\"}},\"last\":{\"cancelled\":false,\"ended\":\"2025-12-01T00:00:00Z\",\"failures\":0,\"goal\":{\"commit\":\"5c1e0b7d9a3f4e2c8b6a1d0f7e9c3b5a2d4f6e81\",\"generation\":1,\"operation\":\"up\",\"request\":\"\"}},\"project\":{\"name\":\"nginx\",\"runtime\":\"yaml\"},\"uid\":\"026a2719-0000-4000-8000-f6ec2bb4ca18\",\"v\":1}"
  prune: false
