apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: examples.wasmop.dev/v1
  kind: Greeting
  metadata: {name: jo}
  spec: {first: Jo Anne, last: van der Berg, language: nl}
expect:
  objects:
  - apiVersion: v1
    data:
      message: Hallo, Jo Anne van der Berg!
    kind: ConfigMap
    metadata:
      name: jo
      namespace: default
