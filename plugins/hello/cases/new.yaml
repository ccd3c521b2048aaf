# The Service selects only this Hello's Pods.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: mygroup.example.com/v1
  kind: Hello
  metadata: {name: web, namespace: jh}
  spec: {size: 3}
expect:
  objects:
  - apiVersion: v1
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
        app.kubernetes.io/instance: web
        app.kubernetes.io/name: echoservice
      type: NodePort
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      namespace: jh
    spec:
      replicas: 3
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
          - args:
            - netexec
            - --http-port=8395
            image: registry.k8s.io/e2e-test-images/agnhost:2.53
            name: echoservice
  status:
    readyReplicas: 0
    replicas: 0
    selector: app.kubernetes.io/instance=web,app.kubernetes.io/name=echoservice
