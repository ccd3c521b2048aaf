apiVersion: pulumi.com/v1
kind: Program
metadata:
  name: greeting
program:
  configuration:
    who: {type: String}
  outputs:
    greeting: Hello, ${who}
---
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: greeting
spec:
  stack: dev
  programRef: {name: greeting}
  config: {who: world}
  destroyOnFinalize: true
  backend: file:///state/pulumi
  envRefs:
    PULUMI_CONFIG_PASSPHRASE: {type: Literal, literal: {value: not-a-real-passphrase}}
  workspaceTemplate:
    spec:
      podTemplate:
        spec:
          containers: [{name: pulumi, volumeMounts: [{name: state, mountPath: /state}]}]
          volumes: [{name: state, persistentVolumeClaim: {claimName: state}}]
