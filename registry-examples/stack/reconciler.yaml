apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: stack
spec:
  for: {apiVersion: pulumi.com/v1, kind: Stack}
  plugin:
    source: oci://registry.example.com/plugins/stack:1.0.0
  config:
    # For a Stack that names none. It must exist in the Stack's namespace: see rbac.yaml.
    serviceAccountName: pulumi
  # Whoever can write a Stack can run code as any service account of its namespace.
  permissions:
    manage:
      - {apiGroups: [batch], resources: [jobs]}
      # Only for secret configuration that is written in a Stack itself.
      - {apiGroups: [""], resources: [secrets]}
    read:
      - {apiGroups: [""], resources: [secrets, configmaps, pods, pods/log]}
      # For programRef and fluxSource.
      - {apiGroups: [pulumi.com], resources: [programs]}
      - {apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories, ocirepositories, buckets, externalartifacts]}
      # In all namespaces, to count the runs in progress.
      - {apiGroups: [pulumi.com], resources: [stacks], namespaces: ["*"]}
    sources: ["*"]
