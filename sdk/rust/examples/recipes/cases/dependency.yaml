apiVersion: wasmop.dev/v1alpha1
kind: Case
reconciler: dependency
parent: {apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {settings: storage}}
steps:
- name: it waits for the settings
  expect:
    status:
      conditions:
      - message: the ConfigMap storage does not exist
        observedGeneration: 1
        reason: Progressing
        status: "False"
        type: Ready
      observedGeneration: 1
- name: then for the bucket, which has no status yet
  apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: storage}, data: {region: north}}]
  expect:
    writes:
    - create Bucket default/shop
    finalizers:
    - cleanup.wasmop.dev/dependency
    status:
      conditions:
      - message: "wave 1 waits for Bucket default/shop: waiting until self.status.phase == 'Bound'"
        observedGeneration: 1
        reason: Progressing
        status: "False"
        type: Ready
      observedGeneration: 1
    objects:
    - apiVersion: v1
      data:
        region: north
      kind: ConfigMap
      metadata:
        name: storage
        namespace: default
    - apiVersion: storage.example.com/v1
      kind: Bucket
      metadata:
        name: shop
        namespace: default
      spec:
        region: north
- name: the next wave follows once the bucket is bound
  patch: [{kind: Bucket, name: shop, status: {phase: Bound}}]
  expect:
    writes:
    - create ConfigMap default/shop-bucket
    finalizers:
    - cleanup.wasmop.dev/dependency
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
        bucket: shop
      kind: ConfigMap
      metadata:
        name: shop-bucket
        namespace: default
    - apiVersion: v1
      data:
        region: north
      kind: ConfigMap
      metadata:
        name: storage
        namespace: default
    - apiVersion: storage.example.com/v1
      kind: Bucket
      metadata:
        name: shop
        namespace: default
      spec:
        region: north
      status:
        phase: Bound
