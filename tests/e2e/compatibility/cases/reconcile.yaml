apiVersion: wasmop.dev/v1alpha1
kind: Case
time: 2026-03-01T12:00:00Z
seed: 7
config:
  options: {actions: [{name: resize, arguments: [{name: to, type: integer}]}]}
action: {name: resize, id: "1", arguments: {to: 4}}
parent:
  apiVersion: example.com/v1
  kind: Thing
  metadata: {name: a}
  spec:
    script:
      report: true
      reads:
      - get: {apiVersion: v1, kind: ConfigMap, name: settings}
      - file: {kind: git, url: "https://git.example.com/r.git", revision: main, path: motd}
      - http: {method: PUT, url: "https://dns.example.com/a", body: new}
      - podLog: {pod: p}
      objects:
      - manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}
      - manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: once}, data: {roll: $RANDOM}}
        mode: create
        options: {wave: 1, whenDropped: leave}
      health: {state: degraded, message: why}
      events: [{warning: true, reason: Odd, message: what}]
      requeueMillis: 500
      prune: false
      patch: {spec: {more: 1}}
children:
- object: {apiVersion: v1, kind: ConfigMap, metadata: {name: old}}
  options: {wave: 3}
objects:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}
lastPass:
- {apiVersion: v1, kind: ConfigMap, namespace: default, name: old, effect: refused, message: too large}
sources:
- {url: "https://git.example.com/r.git", folder: tree, revision: main, resolved: abc}
http:
- {method: PUT, url: "https://dns.example.com/a", status: 201, headers: {etag: a}, body: {id: 1}}
logs:
- {pod: p, namespace: default, text: "listening\n"}
expect:
  objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: plain
      namespace: default
  - mode: create
    options:
      wave: 1
      whenDropped: leave
    object:
      apiVersion: v1
      data:
        roll: s4ixh4qnym52
      kind: ConfigMap
      metadata:
        name: once
        namespace: default
  status:
    action:
      arguments:
        to: 4
      name: resize
    children:
    - deleting: false
      health: ""
      kind: ConfigMap
      name: old
    lastPass:
    - effect: refused
      kind: ConfigMap
      message: too large
      name: old
    reads:
    - ok:
        colour: red
    - ok: |
        hi
    - ok:
        body: "{\"id\":1}"
        status: 201
    - ok: |
        listening
  health:
    state: Degraded
    message: why
  events:
  - type: Warning
    reason: Odd
    message: what
  requeueAfterMillis: 500
  parentPatch:
    spec:
      more: 1
  prune: false
  requests:
  - method: PUT
    url: https://dns.example.com/a
    body: new
