# For `wasmop test tests/conformance --plugin dist/test-plugins/conformance-LANGUAGE.wasm`.
apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata: {name: conformance}
spec:
  for: {apiVersion: mygroup.example.com/v1, kind: Hello}
  plugin: {source: ../../dist/test-plugins/conformance-rust.wasm}
  permissions:
    manage:
      - {apiGroups: [""], resources: [configmaps]}
    patch:
      - {apiGroups: [apps], resources: [deployments]}
    read:
      - {apiGroups: [""], resources: [secrets], resourceNames: [remote]}
    clusters: ["https://remote.example.com"]
