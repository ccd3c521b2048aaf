# The status counts the Pods that the Deployment has, not those that are asked for.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: cache.huachiting/v1alpha1
  kind: Memcached
  metadata: {name: cache}
  spec: {size: 3}
config: {image: "memcached:1.6"}
children:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: cache-memcached}
  spec:
    replicas: 3
    selector: {matchLabels: {app.kubernetes.io/name: memcached, app.kubernetes.io/instance: cache}}
    template: {}
  status: {observedGeneration: 1, replicas: 2, readyReplicas: 1}
expect:
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: cache-memcached
      namespace: default
    spec:
      replicas: 3
      selector:
        matchLabels:
          app.kubernetes.io/instance: cache
          app.kubernetes.io/name: memcached
      template:
        metadata:
          labels:
            app.kubernetes.io/instance: cache
            app.kubernetes.io/name: memcached
        spec:
          containers:
          - command:
            - memcached
            - -m=64
            - -o
            - modern
            - -v
            image: memcached:1.6
            name: memcached
            ports:
            - containerPort: 11211
  status:
    readyReplicas: 1
    replicas: 2
    selector: app.kubernetes.io/instance=cache,app.kubernetes.io/name=memcached
