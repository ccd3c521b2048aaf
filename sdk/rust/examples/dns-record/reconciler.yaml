apiVersion: wasmop.dev/v1alpha1
kind: Reconciler
metadata:
  name: dns-record
spec:
  for: {apiVersion: example.com/v1, kind: DnsRecord}
  plugin:
    source: plugin.wasm
  config:
    endpoint: https://dns.example.com
  permissions:
    http: ["https://dns.example.com/records/*"]
