name: nginx
runtime: yaml
config:
  replicas: {type: integer, default: 1}
resources:
  deployment:
    type: kubernetes:apps/v1:Deployment
    properties:
      metadata: {name: nginx}
      spec:
        replicas: ${replicas}
        selector:
          matchLabels: {app: nginx}
        template:
          metadata:
            labels: {app: nginx}
          spec:
            containers:
              - {name: nginx, image: "nginx:1.27"}
outputs:
  replicas: ${deployment.spec.replicas}
