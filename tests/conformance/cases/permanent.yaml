apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: mygroup.example.com/v1
  kind: Hello
  metadata: {name: a}
  spec: {size: 1, probe: permanent, text: Grüße, big: 9007199254740993}
expect:
  failure:
    reason: Probed
    message: Grüße
    permanent: true
  status:
    big: 9007199254740993
  events:
  - type: Warning
    reason: Warned
    message: Grüße
