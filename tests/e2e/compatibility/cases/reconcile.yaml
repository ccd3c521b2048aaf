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
