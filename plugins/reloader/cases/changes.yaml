# Only a change of data reaches the Pod template.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop, annotations: {reloader.wasmop.dev/auto: "true"}}
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
        - name: app
          image: app:1
          envFrom:
          - configMapRef: {name: settings}
          - configMapRef: {name: extra, optional: true}
steps:
- name: the Deployment comes before its ConfigMap
  expect:
    parentPatch:
      metadata:
        annotations:
          reloader.wasmop.dev/seen: "{\"ConfigMap/extra\":\"absent\"}"
- name: which comes and rolls nothing
  apply:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {LEVEL: info}}
  expect:
    parentPatch:
      metadata:
        annotations:
          reloader.wasmop.dev/seen: "{\"ConfigMap/extra\":\"absent\",\"ConfigMap/settings\":\"2887c5de5b3c33567706\"}"
    objects:
    - apiVersion: v1
      data:
        LEVEL: info
      kind: ConfigMap
      metadata:
        name: settings
        namespace: shop
- name: nor does a label
  patch:
  - {kind: ConfigMap, name: settings, metadata: {labels: {team: a}}}
  expect:
    objects:
    - apiVersion: v1
      data:
        LEVEL: info
      kind: ConfigMap
      metadata:
        labels:
          team: a
        name: settings
        namespace: shop
- name: new data rolls it
  patch:
  - {kind: ConfigMap, name: settings, data: {LEVEL: debug}}
  expect:
    parentPatch:
      metadata:
        annotations:
          reloader.wasmop.dev/seen: "{\"ConfigMap/extra\":\"absent\",\"ConfigMap/settings\":\"3b73421fd43962982689\"}"
      spec:
        template:
          metadata:
            annotations:
              reloader.wasmop.dev/reloaded: 1853515869953281dca3
    objects:
    - apiVersion: v1
      data:
        LEVEL: debug
      kind: ConfigMap
      metadata:
        labels:
          team: a
        name: settings
        namespace: shop
- name: a deletion does not
  delete:
  - {kind: ConfigMap, name: settings}
  expect: {}
- name: an optional ConfigMap that comes does
  apply:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {A: b}}
  expect:
    parentPatch:
      metadata:
        annotations:
          reloader.wasmop.dev/seen: "{\"ConfigMap/extra\":\"440642b5ce841976bcbf\",\"ConfigMap/settings\":\"3b73421fd43962982689\"}"
      spec:
        template:
          metadata:
            annotations:
              reloader.wasmop.dev/reloaded: 52825bfd1f7938f166f8
    objects:
    - apiVersion: v1
      data:
        A: b
      kind: ConfigMap
      metadata:
        name: extra
        namespace: shop
- name: opting out does not
  parent: {metadata: {annotations: {reloader.wasmop.dev/auto: null}}}
  expect:
    objects:
    - apiVersion: v1
      data:
        A: b
      kind: ConfigMap
      metadata:
        name: extra
        namespace: shop
