# The identity of a Stack's runs, with the rights of a program that makes Deployments and Services
# in its own namespace. A program that deploys nothing to this cluster needs only the ServiceAccount.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pulumi
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pulumi
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, update, patch, delete]
  # The Kubernetes provider watches these while it waits for those to be ready.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims, endpoints, events]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pulumi
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pulumi}
subjects:
  - {kind: ServiceAccount, name: pulumi}
