definitions:
  Fleet:
    x-kubernetes-group-version-kind: [{group: example.com, version: v1, kind: Fleet}]
    properties:
      spec:
        properties:
          ships:
            type: array
            items: {type: object}
            x-kubernetes-patch-strategy: merge
            x-kubernetes-patch-merge-key: name
