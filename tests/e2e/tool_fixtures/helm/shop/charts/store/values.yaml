size: 1
exports:
  address: {storePort: 5432}
