apiVersion: wasmop.dev/v1alpha1
kind: Case
reconciler: password
parent: {apiVersion: example.com/v1, kind: Login, metadata: {name: shop}, spec: {user: ada}}
steps:
- name: generated
  expect:
    writes:
    - create Secret default/shop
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
        password: MjR6NnZwaXBtcmphaWRmanVndjh1cTRwanpieTZncWQ=
        user: YWRh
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
        password: MjR6NnZwaXBtcmphaWRmanVndjh1cTRwanpieTZncWQ=
        user: YWRh
      kind: Secret
      metadata:
        name: shop
        namespace: default
- name: a lost password is reported, and not made again
  delete: [{kind: Secret, name: shop}]
  expect:
    failure:
      reason: Refused
      message: Secret default/shop was created once and is lost; restore it, or remove the parent's annotation created.wasmop.dev/password to have it made anew
    events:
    - type: Warning
      reason: Refused
      message: Secret default/shop was created once and is lost; restore it, or remove the parent's annotation created.wasmop.dev/password to have it made anew
    status:
      conditions:
      - message: Secret default/shop was created once and is lost; restore it, or remove the parent's annotation created.wasmop.dev/password to have it made anew
        observedGeneration: 1
        reason: Refused
        status: "False"
        type: Ready
      observedGeneration: 1
