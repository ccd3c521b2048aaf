apiVersion: wasmop.dev/v1alpha1
kind: Case
parent:
  apiVersion: mygroup.example.com/v1
  kind: Hello
  metadata: {name: a}
  spec: {size: 1, probe: transient, text: Grüße}
expect:
  failure:
    reason: PluginFailed
    message: Grüße
