apiVersion: v2
name: shop
version: 1.2.3
appVersion: "4.5"
kubeVersion: ">=1.25.0-0"
dependencies:
  - {name: naming, version: 1.x}
  - {name: store, version: ^2.0.0, alias: orders, condition: orders.enabled, import-values: [address]}
  - {name: store, version: ^2.0.0, alias: reports, tags: [analytics]}
