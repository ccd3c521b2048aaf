# With no spec there is one Pod of the default image.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: cache.huachiting/v1alpha1
  kind: Memcached
  metadata: {name: cache}
expect:
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: cache-memcached
      namespace: default
    spec:
      replicas: 1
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
            image: docker.io/memcached:1.4.36-alpine
            name: memcached
            ports:
            - containerPort: 11211
  status:
    readyReplicas: 0
    replicas: 0
    selector: app.kubernetes.io/instance=cache,app.kubernetes.io/name=memcached
