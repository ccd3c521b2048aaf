apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: staging
namePrefix: staging-
commonLabels: {team: shop}
commonAnnotations: {owner: shop}
resources: [../base]
components: [../components/metrics]
images:
  - {name: nginx, newName: registry.example.com/nginx, newTag: "1.26"}
replicas:
  - {name: web, count: 2}
configMapGenerator:
  - {name: settings, behavior: merge, literals: [MODE=staging]}
patches:
  - target: {kind: Service}
    patch: |
      - {op: add, path: /spec/type, value: NodePort}
replacements:
  - source: {kind: Service, fieldPath: spec.ports.0.port}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [metadata.annotations.port]
        options: {create: true}
transformers:
  - |
    apiVersion: builtin
    kind: LabelTransformer
    metadata: {name: tier}
    labels: {tier: front}
    fieldSpecs: [{path: metadata/labels, create: true}]
