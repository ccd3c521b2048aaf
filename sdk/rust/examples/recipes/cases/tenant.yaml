apiVersion: wasmop.dev/v1alpha1
kind: Case
reconciler: tenant
parent: {apiVersion: example.com/v1, kind: Tenant, metadata: {name: blue}, spec: {group: blue-team, pods: 20}}
steps:
- name: provisioned
  expect:
    writes:
    - create Namespace tenant-blue
    - create ResourceQuota tenant-blue/tenant
    - create RoleBinding tenant-blue/tenant
    status:
      conditions:
      - message: ""
        observedGeneration: 1
        reason: Healthy
        status: "True"
        type: Ready
      observedGeneration: 1
    objects:
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: tenant-blue
    - apiVersion: v1
      kind: ResourceQuota
      metadata:
        name: tenant
        namespace: tenant-blue
      spec:
        hard:
          pods: "20"
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        name: tenant
        namespace: tenant-blue
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: edit
      subjects:
      - apiGroup: rbac.authorization.k8s.io
        kind: Group
        name: blue-team
- name: the namespace outlives its Tenant
  deleteParent: true
  expect:
    parentGone: true
    objects:
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: tenant-blue
