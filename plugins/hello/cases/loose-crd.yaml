# Under a CRD that lets it through, a size that is no count fails for good and names the field.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: mygroup.example.com/v1
  kind: Hello
  metadata: {name: web, namespace: jh}
  spec: {size: -1}
objects:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: hellos.mygroup.example.com}
  spec:
    group: mygroup.example.com
    scope: Namespaced
    names: {kind: Hello, plural: hellos}
    versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
expect:
  failure:
    reason: InvalidSpec
    message: "spec.size: invalid value: integer `-1`, expected u32"
    permanent: true
