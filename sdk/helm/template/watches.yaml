- group: example.com
  version: v1
  kind: "Greeting"
  chart: chart
