# A real API server would default the restartPolicy, on which a Pod's health depends.
apiVersion: wasmop.dev/v1alpha1
kind: Case
reconciler: rolling-update
parent: {apiVersion: example.com/v1, kind: Pool, metadata: {name: db}, spec: {replicas: 2, image: "db:1"}}
steps:
- name: running
  patch:
  - {kind: Pod, name: db-0, spec: {restartPolicy: Always}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
  - {kind: Pod, name: db-1, spec: {restartPolicy: Always}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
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
      kind: Pod
      metadata:
        annotations:
          example.com/image: db:1
        name: db-0
        namespace: default
      spec:
        containers:
        - image: db:1
          name: main
        restartPolicy: Always
      status:
        conditions:
        - status: "True"
          type: Ready
        phase: Running
    - apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          example.com/image: db:1
        name: db-1
        namespace: default
      spec:
        containers:
        - image: db:1
          name: main
        restartPolicy: Always
      status:
        conditions:
        - status: "True"
          type: Ready
        phase: Running
- name: a bad image takes down only one Pod
  parent: {spec: {image: "db:bad"}}
  expect:
    writes:
    - delete Pod default/db-0
    - create Pod default/db-0
    status:
      conditions:
      - message: "Pod default/db-0: its phase is unknown"
        observedGeneration: 2
        reason: Unknown
        status: "False"
        type: Ready
      observedGeneration: 2
    objects:
    - apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          example.com/image: db:bad
        name: db-0
        namespace: default
      spec:
        containers:
        - image: db:bad
          name: main
    - apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          example.com/image: db:1
        name: db-1
        namespace: default
      spec:
        containers:
        - image: db:1
          name: main
        restartPolicy: Always
      status:
        conditions:
        - status: "True"
          type: Ready
        phase: Running
- name: a good image replaces that one first
  parent: {spec: {image: "db:2"}}
  expect:
    writes:
    - delete Pod default/db-0
    - create Pod default/db-0
    status:
      conditions:
      - message: "Pod default/db-0: its phase is unknown"
        observedGeneration: 3
        reason: Unknown
        status: "False"
        type: Ready
      observedGeneration: 3
    objects:
    - apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          example.com/image: db:2
        name: db-0
        namespace: default
      spec:
        containers:
        - image: db:2
          name: main
    - apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          example.com/image: db:1
        name: db-1
        namespace: default
      spec:
        containers:
        - image: db:1
          name: main
        restartPolicy: Always
      status:
        conditions:
        - status: "True"
          type: Ready
        phase: Running
- name: the second follows when the first is ready
  patch:
  - {kind: Pod, name: db-0, spec: {restartPolicy: Always}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
  expect:
    writes:
    - delete Pod default/db-1
    - create Pod default/db-1
    status:
      conditions:
      - message: "Pod default/db-1: its phase is unknown"
        observedGeneration: 3
        reason: Unknown
        status: "False"
        type: Ready
      observedGeneration: 3
    objects:
    - apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          example.com/image: db:2
        name: db-0
        namespace: default
      spec:
        containers:
        - image: db:2
          name: main
        restartPolicy: Always
      status:
        conditions:
        - status: "True"
          type: Ready
        phase: Running
    - apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          example.com/image: db:2
        name: db-1
        namespace: default
      spec:
        containers:
        - image: db:2
          name: main
