apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata: {name: decorator}
spec:
  plugin: {source: plugin.wasm}
  config: {recipe: decorator}
  for:
    apiVersion: apps/v1
    kind: Deployment
    annotations: {example.com/expose: "*"}
    pruneUnselected: true
  permissions:
    manage: [{apiGroups: [""], resources: [services]}]
---
apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata: {name: fan-out}
spec:
  plugin: {source: plugin.wasm}
  config: {recipe: fan_out}
  for:
    apiVersion: v1
    kind: Secret
    namespaces: [platform]
    annotations: {example.com/copy-to: "*"}
    pruneUnselected: true
  permissions:
    manage: [{apiGroups: [""], resources: [secrets], namespaces: ["*"]}]
    read: [{apiGroups: [""], resources: [namespaces], clusterScoped: true}]
---
apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata: {name: password}
spec:
  plugin: {source: plugin.wasm}
  config: {recipe: password}
  for: {apiVersion: example.com/v1, kind: Login}
  permissions:
    manage: [{apiGroups: [""], resources: [secrets]}]
---
apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata: {name: dependency}
spec:
  plugin: {source: plugin.wasm}
  config: {recipe: dependency}
  for: {apiVersion: example.com/v1, kind: Site}
  permissions:
    manage:
    - {apiGroups: [storage.example.com], resources: [buckets]}
    - {apiGroups: [""], resources: [configmaps]}
    read: [{apiGroups: [""], resources: [configmaps]}]
---
apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata: {name: rolling-update}
spec:
  plugin: {source: plugin.wasm}
  config: {recipe: rolling_update}
  for: {apiVersion: example.com/v1, kind: Pool}
  permissions:
    manage: [{apiGroups: [""], resources: [pods]}]
---
apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata: {name: takeover}
spec:
  plugin: {source: plugin.wasm}
  config: {recipe: takeover}
  for: {apiVersion: example.com/v1, kind: Account}
  permissions:
    manage: [{apiGroups: [""], resources: [secrets]}]
---
apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata: {name: tenant}
spec:
  plugin: {source: plugin.wasm}
  config: {recipe: tenant}
  for: {apiVersion: example.com/v1, kind: Tenant}
  permissions:
    manage:
    - {apiGroups: [""], resources: [namespaces], clusterScoped: true}
    - {apiGroups: [""], resources: [resourcequotas], namespaces: ["tenant-*"]}
    - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], namespaces: ["tenant-*"]}
