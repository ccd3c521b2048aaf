apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: mygroup.example.com/v1
  kind: Hello
  metadata: {name: a}
  spec: {size: 1, probe: modes, text: Grüße, url: anything}
objects:
  - apiVersion: v1
    kind: Secret
    metadata: {name: remote}
    stringData:
      kubeconfig: |
        current-context: remote
        contexts: [{name: remote, context: {cluster: remote, user: remote}}]
        clusters: [{name: remote, cluster: {server: "https://remote.example.com"}}]
        users: [{name: remote, user: {token: made-up-token}}]
expect:
  objects:
  - mode: create
    object:
      apiVersion: v1
      data:
        text: Grüße
      kind: ConfigMap
      metadata:
        name: a-create
        namespace: default
  - mode: keep
    object:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: a-keep
        namespace: default
  - mode: delete
    object:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: a-delete
        namespace: default
  - mode: release
    object:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: a-release
        namespace: default
  - options:
      cluster:
        kubeconfig:
          key: kubeconfig
        secret:
          name: remote
    object:
      apiVersion: v1
      data:
        text: Grüße
      kind: ConfigMap
      metadata:
        name: a-remote
        namespace: default
  - options:
      adopt: true
      hold: true
      keepLive:
      - /data/kept
      propagation: foreground
      recreate: true
      remove:
      - /data/removed
      wave: 1
      whenDropped: leave
      whenParentDeleted: delete
    object:
      apiVersion: v1
      data:
        text: Grüße
      kind: ConfigMap
      metadata:
        name: a-apply
        namespace: default
