apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: mygroup.example.com/v1
  kind: Hello
  metadata: {name: a}
  spec: {size: 1, probe: response, text: Grüße}
expect:
  objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: a
      namespace: default
  health:
    state: Degraded
    message: Grüße
  events:
  - type: Normal
    reason: Probed
    message: Grüße
  - type: Warning
    reason: Warned
    message: Grüße
  requeueAfterMillis: 3600000
  parentPatch:
    metadata:
      labels:
        probed: "yes"
  prune: false
