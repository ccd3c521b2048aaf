apiVersion: example.com/v1
kind: "Greeting"
metadata:
  name: sample
spec:
  replicas: 2
