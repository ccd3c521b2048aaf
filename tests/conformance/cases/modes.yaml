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
