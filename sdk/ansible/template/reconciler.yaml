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
  # Whatever is not listed is refused. `wasmop inspect plugin.wasm --reconciler` prints what the role needs.
  permissions:
    manage:
      - {apiGroups: [""], resources: [configmaps]}
    # A task looks at what is there first, and changes an object that somebody else made without taking it over.
    read:
      - {apiGroups: [""], resources: [configmaps]}
    patch:
      - {apiGroups: [""], resources: [configmaps]}
