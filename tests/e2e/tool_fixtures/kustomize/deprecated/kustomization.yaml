bases: [../base]
imageTags:
  - {name: redis, newTag: "8"}
patchesJson6902:
  - target: {group: apps, version: v1, kind: Deployment, name: web}
    patch: '[{"op": "add", "path": "/metadata/annotations", "value": {"to": "$(SERVICE)"}}]'
vars:
  - name: SERVICE
    objref: {apiVersion: v1, kind: Service, name: web}
