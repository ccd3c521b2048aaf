# The Job has failed, and its log holds the value of a Secret.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: pulumi.com/v1
  kind: Stack
  metadata:
    name: nginx
    uid: a
    annotations:
      stack.wasmop.dev/record: >-
        {"v": 1, "uid": "a", "count": 1, "current": {"v": 1, "number": 1, "name": "nginx-1",
        "started": "2025-12-31T23:59:00Z", "unlock": false, "cancelled": false, "goal": {"operation": "up",
        "commit": "1111111111111111111111111111111111111111", "generation": 1, "request": ""}}}
  spec: {stack: dev, projectRepo: "https://git.example.com/infra/nginx", branch: main, envSecrets: [cloud]}
children:
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: nginx-1}
    spec: {template: {spec: {containers: [{name: pulumi, envFrom: [{secretRef: {name: cloud}}]}]}}}
    status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: cloud}, stringData: {KEY: not-a-real-key}}
  - {apiVersion: v1, kind: Pod, metadata: {name: nginx-1-x, labels: {job-name: nginx-1}}, status: {phase: Failed}}
logs:
  - pod: nginx-1-x
    text: |
      [wasmop/1] step up
      Updating (dev):
      Diagnostics:
        pulumi:pulumi:Stack (nginx-dev):
          error: the key not-a-real-key has expired
      [wasmop/1] failed up
sources:
  - {url: "https://git.example.com/infra/nginx", folder: program}
expect:
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: the last run failed, and is repeated at 2026-01-01T00:00:30Z
      observedGeneration: 1
      reason: NotReadyInProgress
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: |-
        Job nginx-1: pulumi up failed
          pulumi:pulumi:Stack (nginx-dev):
            error: the key [secret] has expired
      observedGeneration: 1
      reason: RetryingAfterFailure
      status: "True"
      type: Reconciling
    lastUpdate:
      failures: 1
      generation: 1
      lastAttemptedCommit: "1111111111111111111111111111111111111111"
      lastResyncTime: "2026-01-01T00:00:00Z"
      message: |-
        Job nginx-1: pulumi up failed
          pulumi:pulumi:Stack (nginx-dev):
            error: the key [secret] has expired
      name: nginx-1
      state: failed
      type: up
    observedGeneration: 1
  health:
    state: Progressing
    message: the last run failed, and is repeated at 2026-01-01T00:00:30Z
  events:
  - type: Warning
    reason: StackUpdateFailure
    message: |-
      Job nginx-1: pulumi up failed
        pulumi:pulumi:Stack (nginx-dev):
          error: the key [secret] has expired
  requeueAfterMillis: 30000
  parentPatch:
    metadata:
      annotations:
        stack.wasmop.dev/record: "{\"count\":1,\"deployed\":{\"to\":{\"backend\":\"\",\"project\":\"\",\"stack\":\"\"}},\"last\":{\"cancelled\":false,\"ended\":\"2026-01-01T00:00:00Z\",\"failures\":1,\"goal\":{\"commit\":\"1111111111111111111111111111111111111111\",\"generation\":1,\"operation\":\"up\",\"request\":\"\"}},\"uid\":\"a\",\"v\":1}"
  prune: false
