apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata: {name: first-release}
spec:
  for: {apiVersion: example.com/v1, kind: Thing, namespaces: [default, "team-*"]}
  plugin: {source: scripted.wasm, poll: 5m}
  permissions:
    manage: [{apiGroups: [""], resources: [configmaps]}]
    read: [{apiGroups: [""], resources: [configmaps, pods/log]}]
    sources: ["https://git.example.com/*"]
    http: ["https://dns.example.com/*"]
  limits: {memory: 64Mi, time: 5s}
  resync: 10m
