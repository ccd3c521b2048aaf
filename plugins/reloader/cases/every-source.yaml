# Each way to use a ConfigMap or Secret is seen, and seeing them rolls nothing.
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
        volumes:
        - {name: a, configMap: {name: volume, optional: true}}
        - {name: b, secret: {secretName: volume, optional: true}}
        - name: c
          projected:
            sources:
            - configMap: {name: projected, optional: true}
            - secret: {name: projected, optional: true}
        initContainers:
        - name: init
          image: app:1
          envFrom:
          - configMapRef: {name: env-from, optional: true}
          - secretRef: {name: env-from, optional: true}
        containers:
        - name: app
          image: app:1
          env:
          - {name: A, valueFrom: {configMapKeyRef: {name: env, key: a, optional: true}}}
          - {name: B, valueFrom: {secretKeyRef: {name: env, key: b, optional: true}}}
expect:
  objects:
  - options:
      patch: true
      whenDropped: leave
      whenParentDeleted: leave
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        annotations:
          reloader.wasmop.dev/seen: "{\"ConfigMap/env\":\"absent\",\"ConfigMap/env-from\":\"absent\",\"ConfigMap/projected\":\"absent\",\"ConfigMap/volume\":\"absent\",\"Secret/env\":\"absent\",\"Secret/env-from\":\"absent\",\"Secret/projected\":\"absent\",\"Secret/volume\":\"absent\"}"
        name: web
        namespace: shop
