resources: [fleet.yaml]
openapi: {path: schema.yaml}
patches:
  - patch: |
      apiVersion: example.com/v1
      kind: Fleet
      metadata: {name: fleet}
      spec:
        ships: [{name: b}]
