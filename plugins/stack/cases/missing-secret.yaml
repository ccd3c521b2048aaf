apiVersion: wasmop.dev/v1alpha1
kind: Case
parent: ../../../registry-examples/stack/stack.yaml
sources:
  - {url: "https://git.example.com/infra/nginx", folder: program}
expect:
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: "the variable PULUMI_ACCESS_TOKEN: the Secret pulumi-api-secret does not exist; create it in the Stack's namespace"
      observedGeneration: 1
      reason: NotReadyStalled
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: "the variable PULUMI_ACCESS_TOKEN: the Secret pulumi-api-secret does not exist; create it in the Stack's namespace"
      observedGeneration: 1
      reason: SpecInvalid
      status: "True"
      type: Stalled
    observedGeneration: 1
  health:
    state: Degraded
    message: "the variable PULUMI_ACCESS_TOKEN: the Secret pulumi-api-secret does not exist; create it in the Stack's namespace"
  events:
  - type: Warning
    reason: StackConfigInvalid
    message: "the variable PULUMI_ACCESS_TOKEN: the Secret pulumi-api-secret does not exist; create it in the Stack's namespace"
  parentPatch:
    metadata:
      annotations:
        stack.wasmop.dev/record: "{\"count\":0,\"deployed\":\"nothing\",\"uid\":\"026a2719-0000-4000-8000-f6ec2bb4ca18\",\"v\":1}"
  prune: false
