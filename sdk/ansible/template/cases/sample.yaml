# `wasmop test` checks this, and `wasmop test --update` rewrites `expect`.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent: ../sample.yaml
only: [objects]
steps:
- name: created
  expect:
    objects:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: sample-0, namespace: default}
      data: {message: Hello}
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: sample-1, namespace: default}
      data: {message: Hello}
