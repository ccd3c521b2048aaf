- group: example.test
  version: v1
  kind: Shop
  chart: /opt/helm/helm-charts/shop
  overrideValues:
    image.name: '{{ ("$IMAGE" | split ":")._0 }}'
