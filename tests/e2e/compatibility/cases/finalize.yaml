apiVersion: wasmop.dev/v1alpha1
kind: Case
config: {finalizes: true}
deleting: true
parent:
  apiVersion: example.com/v1
  kind: Thing
  metadata: {name: a}
  spec:
    script:
      finalize: {fail: {reason: InUse, message: not yet, permanent: true}}
expect:
  failure:
    reason: InUse
    message: not yet
    permanent: true
