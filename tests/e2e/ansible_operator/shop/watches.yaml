- group: example.test
  version: v1
  kind: Shop
  role: shop
  finalizer: {name: example.test/farewell, role: farewell}
