- group: example.com
  version: v1
  kind: "Greeting"
  role: main
