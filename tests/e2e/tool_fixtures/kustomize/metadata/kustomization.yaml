resources: [../overlay]
sortOptions: {order: fifo}
buildMetadata: [originAnnotations, transformerAnnotations, managedByLabel]
