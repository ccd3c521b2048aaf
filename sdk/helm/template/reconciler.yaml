apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: "my-plugin"
spec:
  for:
    apiVersion: example.com/v1
    kind: "Greeting"
  plugin:
    # A host in a cluster needs the oci:// reference that `wasmop push` prints.
    source: plugin.wasm
  tools:
    # `wasmop build` links this to the tool that comes with wasmop. Push it too.
    helm: {source: .wasmop/helm.wasm}
  # Whatever is not listed is refused. `wasmop inspect plugin.wasm --reconciler` prints what the chart needs.
  permissions:
    manage:
      - {apiGroups: [""], resources: [configmaps]}
    read:
      # Helm keeps a release in a Secret. One that is there already is taken over.
      - {apiGroups: [""], resources: [secrets]}
