apiVersion: mygroup.example.com/v1
kind: Hello
metadata:
  name: hello-sample
spec:
  size: 3
