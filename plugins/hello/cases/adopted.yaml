# An adopted Deployment keeps its selector, which cannot be changed.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: mygroup.example.com/v1
  kind: Hello
  metadata: {name: web, namespace: jh}
  spec: {size: 1}
config: {adopt: true, image: from-config}
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {selector: {matchLabels: {app: echoservice}}, template: {}}
expect:
  objects:
  - options:
      adopt: true
    object:
      apiVersion: v1
      kind: Service
      metadata:
        name: web
        namespace: jh
      spec:
        ports:
        - port: 8375
          protocol: TCP
          targetPort: 8395
        selector:
          app: echoservice
        type: NodePort
  - options:
      adopt: true
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
        namespace: jh
      spec:
        replicas: 1
        selector:
          matchLabels:
            app: echoservice
        template:
          metadata:
            labels:
              app: echoservice
          spec:
            containers:
            - image: from-config
              name: echoservice
  status:
    readyReplicas: 0
    replicas: 0
    selector: app=echoservice
