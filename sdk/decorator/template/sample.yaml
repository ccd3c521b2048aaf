apiVersion: apps/v1
kind: Deployment
metadata:
  name: sample
  annotations:
    example.com/message: Hello
