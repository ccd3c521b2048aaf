apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: hello
spec:
  for: {apiVersion: mygroup.example.com/v1, kind: Hello}
  plugin:
    source: oci://registry.example.com/plugins/hello:1.0.0
  # config:
  #   image: registry.example.com/echo:4   # for Hellos that name none
  #   adopt: true                          # take over the original operator's children
  permissions:
    manage:
      - {apiGroups: [apps], resources: [deployments]}
      - {apiGroups: [""], resources: [services]}
    read:
      # Used only with `adopt`, to keep the selector of an existing Deployment.
      - {apiGroups: [apps], resources: [deployments]}
