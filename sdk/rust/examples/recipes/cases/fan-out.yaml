apiVersion: wasmop.dev/v1alpha1
kind: Case
reconciler: fan-out
parent:
  apiVersion: v1
  kind: Secret
  metadata: {namespace: platform, name: pull, annotations: {example.com/copy-to: tenant}}
  type: Opaque
  data: {token: bWFkZS11cA==}
objects:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {tenant: a}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {tenant: b}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {tenant: c}}}
- {apiVersion: v1, kind: Secret, metadata: {namespace: b, name: pull}, data: {token: dGhlaXJz}}
steps:
- name: b has a Secret of its own, and the others get a copy
  expect:
    failure:
      reason: Refused
      message: Secret b/pull already exists and is not this parent's child, and is left alone
    writes:
    - create Secret a/pull
    - create Secret c/pull
    events:
    - type: Warning
      reason: Refused
      message: Secret b/pull already exists and is not this parent's child, and is left alone
    finalizers:
    - cleanup.wasmop.dev/fan-out
    objects:
    - apiVersion: v1
      data:
        token: bWFkZS11cA==
      kind: Secret
      metadata:
        name: pull
        namespace: a
      type: Opaque
    - apiVersion: v1
      data:
        token: bWFkZS11cA==
      kind: Secret
      metadata:
        name: pull
        namespace: c
      type: Opaque
- name: the copy in c is revoked all the same
  patch: [{kind: Namespace, name: c, metadata: {labels: {tenant: null}}}]
  expect:
    failure:
      reason: Refused
      message: Secret b/pull already exists and is not this parent's child, and is left alone
    writes:
    - delete Secret c/pull
    finalizers:
    - cleanup.wasmop.dev/fan-out
    objects:
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: c
    - apiVersion: v1
      data:
        token: bWFkZS11cA==
      kind: Secret
      metadata:
        name: pull
        namespace: a
      type: Opaque
- name: the copies go with the original
  deleteParent: true
  expect:
    writes:
    - delete Secret a/pull
    parentGone: true
    objects:
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: c
