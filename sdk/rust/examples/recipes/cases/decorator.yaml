apiVersion: wasmop.dev/v1alpha1
kind: Case
reconciler: decorator
parent:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, annotations: {example.com/expose: "8080"}}
  spec:
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
steps:
- name: exposed
  expect:
    writes:
    - create Service default/web
    finalizers:
    - cleanup.wasmop.dev/decorator
    objects:
    - apiVersion: v1
      kind: Service
      metadata:
        name: web
        namespace: default
      spec:
        ports:
        - port: 8080
        selector:
          app: web
- name: a mistake leaves the Service as it is
  parent: {metadata: {annotations: {example.com/expose: http}}}
  expect:
    failure:
      reason: PluginFailed
      message: the annotation example.com/expose must be a port, such as "8080"
      permanent: true
    events:
    - type: Warning
      reason: PluginFailed
      message: the annotation example.com/expose must be a port, such as "8080"
    finalizers:
    - cleanup.wasmop.dev/decorator
    objects:
    - apiVersion: v1
      kind: Service
      metadata:
        name: web
        namespace: default
      spec:
        ports:
        - port: 8080
        selector:
          app: web
- name: without the annotation the Service goes
  parent: {metadata: {annotations: {example.com/expose: null}}}
  expect:
    writes:
    - delete Service default/web
