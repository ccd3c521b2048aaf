replicas: 1
big: 10000000
greeting: "Hello from {{ .Release.Name }}"
image: {name: nginx, tag: "1.25"}
global: {region: north}
orders: {enabled: true, size: 5}
tags: {analytics: false}
