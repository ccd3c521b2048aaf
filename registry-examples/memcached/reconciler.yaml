apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: memcached
spec:
  # Any API group works; the plugin's CRD follows it.
  for: {apiVersion: cache.huachiting/v1alpha1, kind: Memcached}
  plugin:
    source: oci://registry.example.com/plugins/memcached:1.0.0
  # config:
  #   image: docker.io/memcached:1.6-alpine   # for Memcacheds that name none
  #   adopt: true                             # take over the original operator's Deployments
  permissions:
    manage:
      - {apiGroups: [apps], resources: [deployments]}
    read:
      # Used only with `adopt`, to keep the selector of an existing Deployment.
      - {apiGroups: [apps], resources: [deployments]}
