apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: "my-plugin"
spec:
  for:
    apiVersion: apps/v1
    kind: Deployment
    # Only those that have this annotation, with any value.
    annotations: {example.com/message: "*"}
    # The ConfigMap of one that loses it stays, unless this is set. Each then gets a finalizer.
    # pruneUnselected: true
  plugin:
    # A host in a cluster needs the oci:// reference that `wasmop push` prints.
    source: plugin.wasm
  # Whatever is not listed is refused.
  permissions:
    manage:
      - {apiGroups: [""], resources: [configmaps]}
