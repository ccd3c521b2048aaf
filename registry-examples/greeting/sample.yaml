apiVersion: examples.wasmop.dev/v1alpha1
kind: Greeting
metadata:
  name: ada
spec:
  name: Ada Lovelace
