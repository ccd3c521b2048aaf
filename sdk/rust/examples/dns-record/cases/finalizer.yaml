# The record is removed from the service before the DnsRecord goes, however long that takes.
apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: example.com/v1
  kind: DnsRecord
  metadata: {name: www}
  spec: {address: 192.0.2.1}
http:
- {url: &record "https://dns.example.com/records/www.default", status: 404}
- {method: PUT, url: *record, status: 201}
steps:
- name: published
  expect:
    requests:
    - method: PUT
      url: https://dns.example.com/records/www.default
      body: "192.0.2.1"
    finalizers:
    - finalize.wasmop.dev/dns-record
    - cleanup.wasmop.dev/dns-record
    status:
      conditions:
      - message: ""
        observedGeneration: 1
        reason: Healthy
        status: "True"
        type: Ready
      observedGeneration: 1
      published: "192.0.2.1"
- name: deleted while the service is down
  http: [{method: DELETE, url: *record, status: 503}]
  deleteParent: true
  expect:
    failure:
      reason: PluginFailed
      message: the DNS service answered DELETE with 503
    requests:
    - method: DELETE
      url: https://dns.example.com/records/www.default
    events:
    - type: Warning
      reason: PluginFailed
      message: the DNS service answered DELETE with 503
    finalizers:
    - finalize.wasmop.dev/dns-record
    - cleanup.wasmop.dev/dns-record
    status:
      conditions:
      - message: the DNS service answered DELETE with 503
        observedGeneration: 2
        reason: PluginFailed
        status: "False"
        type: Ready
      observedGeneration: 2
      published: "192.0.2.1"
- name: the service is back
  http: [{method: DELETE, url: *record, status: 204}]
  expect:
    requests:
    - method: DELETE
      url: https://dns.example.com/records/www.default
    parentGone: true
