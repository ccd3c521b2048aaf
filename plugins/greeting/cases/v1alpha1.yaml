# The parent and its edits are in the old version, and the plugin sees them as v1.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: examples.wasmop.dev/v1alpha1
  kind: Greeting
  metadata: {name: ada}
  spec: {name: Ada Lovelace}
steps:
- name: start
  expect:
    writes:
    - create ConfigMap default/ada
    status:
      conditions:
      - message: ""
        observedGeneration: 1
        reason: Healthy
        status: "True"
        type: Ready
      observedGeneration: 1
    objects:
    - apiVersion: v1
      data:
        message: Hello, Ada Lovelace!
      kind: ConfigMap
      metadata:
        name: ada
        namespace: default
- name: rename
  parent:
    spec: {name: Ada King}
  expect:
    writes:
    - update ConfigMap default/ada
    status:
      conditions:
      - message: ""
        observedGeneration: 2
        reason: Healthy
        status: "True"
        type: Ready
      observedGeneration: 2
    objects:
    - apiVersion: v1
      data:
        message: Hello, Ada King!
      kind: ConfigMap
      metadata:
        name: ada
        namespace: default
