apiVersion: wasmop.dev/v1alpha1
kind: Recording
version: 1
checksum: sha256:86c2e22614b52181016a91d2c6b37bc73967c182676392068da67c2f67d2e82e
reconciler: r-f9bd4896
plugin:
  name: scripted
  version: "0.1.0"
  digest: sha256:7c6cf00788b763ad9cd240e622b31e6a9e1690e6e8262667318880b63106c9aa
time: "2026-12-25T17:19:56.798376944Z"
seed: 9fd11cbedab4157c5a0f139191689f2b53b8874636f1446a11b6f210435ed695
limits:
  hostCalls: 10000
  httpSize: 4Mi
  logSize: 64Ki
  memory: 64Mi
  resultSize: 16Mi
  time: 5s
  wait: 300s
request:
  parent:
    apiVersion: g-e42f40bf.example.com/v1
    kind: Thing
    metadata:
      creationTimestamp: "2026-12-25T17:19:56Z"
      generation: 1
      name: a
      namespace: test-035268c9
      resourceVersion: "219"
      uid: 0876fe4d-d1f4-441d-bdf2-b0adcd242e8a
    spec:
      script:
        objects:
        - manifest:
            apiVersion: v1
            data:
              roll: $RANDOM
            kind: ConfigMap
            metadata:
              name: dice
          mode: apply
          options: {}
        reads:
        - get:
            apiVersion: v1
            kind: ConfigMap
            name: settings
        - get:
            apiVersion: v1
            kind: ConfigMap
            name: absent
        - get:
            apiVersion: v1
            kind: Service
            name: denied
        - list:
            apiVersion: v1
            kind: ConfigMap
            selector: no=such
        - compare:
            manifest:
              apiVersion: v1
              data:
                colour: blue
              kind: ConfigMap
              metadata:
                name: settings
        - podLog:
            pod: denied
        - file:
            kind: git
            options: {}
            path: f
            revision: ""
            url: http://127.0.0.1:41307/r.git
        - entries:
            kind: git
            options: {}
            path: ""
            recursive: true
            revision: ""
            url: http://127.0.0.1:41307/r.git
        - http:
            method: GET
            url: http://127.0.0.1:43023/echo/a
        - http:
            body: b
            method: PUT
            url: http://127.0.0.1:43023/records/a
        - tool:
            arguments: {}
            name: absent
  config: {}
  options: {}
  children: []
effects:
- call: get
  with:
    apiVersion: v1
    kind: ConfigMap
    name: settings
  answer:
    apiVersion: v1
    data:
      colour: red
    kind: ConfigMap
    metadata:
      creationTimestamp: "2026-12-25T17:19:53Z"
      name: settings
      namespace: test-035268c9
      resourceVersion: "217"
      uid: 480029c7-09ce-44eb-9673-40f318680a0a
- call: get
  with:
    apiVersion: v1
    kind: ConfigMap
    name: absent
- call: get
  with:
    apiVersion: v1
    kind: Service
    name: denied
  error:
    kind: Denied
    message: "the plugin may not read Service denied in namespace test-035268c9; to allow it, add to the Reconciler's spec.permissions.read: {apiGroups: [\"\"], resources: [services]}"
- call: list
  with:
    apiVersion: v1
    kind: ConfigMap
    selector: no=such
  answer: []
- call: compare
  with:
    manifest:
      apiVersion: v1
      data:
        colour: blue
      kind: ConfigMap
      metadata:
        name: settings
  answer:
    changed:
    - /data/colour
    exists: true
    health: null
- call: pod-log
  with:
    pod: denied
  error:
    kind: Denied
    message: "the plugin may not read Pod denied in namespace test-035268c9; to allow it, add to the Reconciler's spec.permissions.read: {apiGroups: [\"\"], resources: [pods/log]}"
- call: resolve
  with:
    kind: Git
    revision: ""
    url: http://127.0.0.1:41307/r.git
  answer: 3e2db527225702f83cd03cbb6ab27c1eb66b0310
- call: open
  with:
    kind: Git
    revision: 3e2db527225702f83cd03cbb6ab27c1eb66b0310
    url: http://127.0.0.1:41307/r.git
  answer: c433c898ee76dbea9b33a34d7c39fa341e214bd3ac982ce333f0d2fa89a5d68c
- call: read
  with:
    path: f
    tree: c433c898ee76dbea9b33a34d7c39fa341e214bd3ac982ce333f0d2fa89a5d68c
  answer: text
- call: resolve
  with:
    kind: Git
    revision: ""
    url: http://127.0.0.1:41307/r.git
  answer: 3e2db527225702f83cd03cbb6ab27c1eb66b0310
- call: open
  with:
    kind: Git
    revision: 3e2db527225702f83cd03cbb6ab27c1eb66b0310
    url: http://127.0.0.1:41307/r.git
  answer: c433c898ee76dbea9b33a34d7c39fa341e214bd3ac982ce333f0d2fa89a5d68c
- call: entries
  with:
    folder: ""
    recursive: true
    tree: c433c898ee76dbea9b33a34d7c39fa341e214bd3ac982ce333f0d2fa89a5d68c
  answer:
  - kind: File
    path: f
- call: http
  with:
    headers:
    - "host: 127.0.0.1:43023"
    method: GET
    url: http://127.0.0.1:43023/echo/a
  answer:
    body: "echo "
    headers:
    - "content-length: 5"
    - "content-type: text/plain"
    - "date: Fri, 25 Dec 2026 17:19:57 GMT"
    - "server: BaseHTTP/0.6 Python/3.12.15"
    status: 200
- call: http
  with:
    body: b
    headers:
    - "host: 127.0.0.1:43023"
    method: PUT
    url: http://127.0.0.1:43023/records/a
  error: Denied
- call: run
  with:
    name: absent
  error:
    kind: NotFound
    message: the Reconciler has no tool called absent; add it to spec.tools
result:
  objects:
  - manifest:
      apiVersion: v1
      data:
        roll: j7pg7ys3vehx
      kind: ConfigMap
      metadata:
        name: dice
  status:
    reads:
    - ok:
        colour: red
    - ok: null
    - error:
        kind: denied
        message: "the plugin may not read Service denied in namespace test-035268c9; to allow it, add to the Reconciler's spec.permissions.read: {apiGroups: [\"\"], resources: [services]}"
    - ok: []
    - ok:
        changed:
        - /data/colour
        exists: true
    - error:
        kind: denied
        message: "the plugin may not read Pod denied in namespace test-035268c9; to allow it, add to the Reconciler's spec.permissions.read: {apiGroups: [\"\"], resources: [pods/log]}"
    - ok: text
    - ok:
      - kind: file
        path: f
    - ok:
        body: "echo "
        status: 200
    - error:
        kind: denied
        message: "PUT request: the URL is not in permissions.http"
    - error:
        kind: not-found
        message: the Reconciler has no tool called absent; add it to spec.tools
