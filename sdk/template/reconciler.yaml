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
  # Whatever is not listed is refused.
  permissions:
    manage:
      - {apiGroups: [""], resources: [configmaps]}
