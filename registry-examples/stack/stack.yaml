apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: nginx
spec:
  stack: example/nginx/dev
  projectRepo: https://git.example.com/infra/nginx
  branch: main
  envRefs:
    PULUMI_ACCESS_TOKEN:
      type: Secret
      secret: {name: pulumi-api-secret, key: accessToken}
  config:
    replicas: "1"
  # Deleting the Stack destroys its resources. Without this they stay.
  destroyOnFinalize: true
