# The spec's image beats the config's.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: mygroup.example.com/v1
  kind: Hello
  metadata: {name: web, namespace: jh}
  spec: {size: 1, image: from-spec, nodePort: 30080}
config: {image: from-config}
expect:
  objects:
  - apiVersion: v1
    kind: Service
    metadata:
      name: web
      namespace: jh
    spec:
      ports:
      - nodePort: 30080
        port: 8375
        protocol: TCP
        targetPort: 8395
      selector:
        app.kubernetes.io/instance: web
        app.kubernetes.io/name: echoservice
      type: NodePort
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      namespace: jh
    spec:
      replicas: 1
      selector:
        matchLabels:
          app.kubernetes.io/instance: web
          app.kubernetes.io/name: echoservice
      template:
        metadata:
          labels:
            app.kubernetes.io/instance: web
            app.kubernetes.io/name: echoservice
        spec:
          containers:
          - image: from-spec
            name: echoservice
  status:
    readyReplicas: 0
    replicas: 0
    selector: app.kubernetes.io/instance=web,app.kubernetes.io/name=echoservice
