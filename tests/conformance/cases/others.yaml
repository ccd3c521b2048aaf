apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: mygroup.example.com/v1
  kind: Hello
  metadata: {name: a}
  spec: {size: 3, probe: others}
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
expect:
  objects:
  - options:
      readyWhen: has(self.data.report)
    object:
      apiVersion: v1
      data:
        report: "{\"optional\":{\"error\":\"denied\"},\"packed\":{\"error\":\"not-found\"}}"
      kind: ConfigMap
      metadata:
        name: a
        namespace: default
  - options:
      optional: true
      patch: true
      subresource: scale
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
        namespace: default
      spec:
        replicas: 3
