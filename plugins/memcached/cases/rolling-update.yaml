# A new image makes the Memcached unready until its Deployment has rolled out.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: cache.huachiting/v1alpha1
  kind: Memcached
  metadata: {name: cache}
  spec: {size: 2, image: "memcached:1.5"}
steps:
- name: running
  patch:
  - kind: Deployment
    name: cache-memcached
    status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}
  expect:
    status:
      conditions:
      - message: ""
        observedGeneration: 1
        reason: Healthy
        status: "True"
        type: Ready
      observedGeneration: 1
      readyReplicas: 2
      replicas: 2
      selector: app.kubernetes.io/instance=cache,app.kubernetes.io/name=memcached
    objects:
    - apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: cache-memcached
        namespace: default
      spec:
        replicas: 2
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
              image: memcached:1.5
              name: memcached
              ports:
              - containerPort: 11211
      status:
        availableReplicas: 2
        observedGeneration: 1
        readyReplicas: 2
        replicas: 2
        updatedReplicas: 2
- name: a new image
  parent:
    spec: {image: "memcached:1.6"}
  expect:
    writes:
    - update Deployment default/cache-memcached
    status:
      conditions:
      - message: "Deployment default/cache-memcached: a rollout is under way"
        observedGeneration: 2
        reason: Progressing
        status: "False"
        type: Ready
      observedGeneration: 2
      readyReplicas: 2
      replicas: 2
      selector: app.kubernetes.io/instance=cache,app.kubernetes.io/name=memcached
    objects:
    - apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: cache-memcached
        namespace: default
      spec:
        replicas: 2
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
        availableReplicas: 2
        observedGeneration: 1
        readyReplicas: 2
        replicas: 2
        updatedReplicas: 2
- name: rolled out
  patch:
  - {kind: Deployment, name: cache-memcached, status: {observedGeneration: 2}}
  expect:
    status:
      conditions:
      - message: ""
        observedGeneration: 2
        reason: Healthy
        status: "True"
        type: Ready
      observedGeneration: 2
      readyReplicas: 2
      replicas: 2
      selector: app.kubernetes.io/instance=cache,app.kubernetes.io/name=memcached
    objects:
    - apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: cache-memcached
        namespace: default
      spec:
        replicas: 2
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
        availableReplicas: 2
        observedGeneration: 2
        readyReplicas: 2
        replicas: 2
        updatedReplicas: 2
