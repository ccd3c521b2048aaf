apiVersion: example.test/v1
kind: Gallery
metadata: {name: full}
spec:
  size: 3
  web: {port: 9090, logLevel: debug}
  albums:
    - {title: Summer Trip, tags: [sea, sun]}
    - {title: "Café: the opening", tags: [], private: true}
  extraLabels: {team: photos}
  priorityClass: high
