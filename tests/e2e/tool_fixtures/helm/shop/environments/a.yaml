replicas: 2
image: {tag: a}
fromA: true
