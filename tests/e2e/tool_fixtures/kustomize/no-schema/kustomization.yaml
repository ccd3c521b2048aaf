resources: [fleet.yaml]
patches:
  - patch: |
      apiVersion: example.com/v1
      kind: Fleet
      metadata: {name: fleet}
      spec:
        ships: [{name: b}]
