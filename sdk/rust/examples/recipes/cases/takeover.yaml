apiVersion: wasmop.dev/v1alpha1
kind: Case
reconciler: takeover
parent: {apiVersion: example.com/v1, kind: Account, metadata: {name: shop}, spec: {user: grace}}
objects:
- {apiVersion: v1, kind: Secret, metadata: {name: shop}, stringData: {user: ada, password: made-up-password}}
steps:
- name: the Secret is adopted with its password
  expect:
    writes:
    - update Secret default/shop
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
        password: bWFkZS11cC1wYXNzd29yZA==
        user: Z3JhY2U=
      kind: Secret
      metadata:
        name: shop
        namespace: default
- name: a restart changes nothing
  restart: true
  expect:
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
        password: bWFkZS11cC1wYXNzd29yZA==
        user: Z3JhY2U=
      kind: Secret
      metadata:
        name: shop
        namespace: default
