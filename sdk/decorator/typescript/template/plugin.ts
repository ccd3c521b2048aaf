import { definePlugin } from "@wasmop/sdk";

export default definePlugin({
  apiVersion: "apps/v1",
  kind: "Deployment",
  crd: false,
  manages: [{ group: "", resource: "configmaps" }],

  // Returns all that an annotated Deployment should have. The host creates, repairs and prunes.
  reconcile({ name, annotations }) {
    const message = annotations["example.com/message"];
    const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: `${name}-message` }, data: { message } };
    return { objects: message === undefined ? [] : [configMap] };
  },
});
