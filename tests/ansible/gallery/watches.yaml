- group: example.test
  version: v1
  kind: Gallery
  role: gallery
  vars: {registry: registry.example.test}
