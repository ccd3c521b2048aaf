import { definePlugin, schema } from "@wasmop/sdk";

export default definePlugin({
  apiVersion: "example.com/v1",
  kind: "Greeting",
  spec: schema.object({
    message: schema.string().default("Hello").describe("What to say."),
    replicas: schema.integer({ minimum: 0, maximum: 100 }).default(1).describe("How many ConfigMaps say it."),
  }),
  status: schema.object({
    configMaps: schema.integer().describe("How many ConfigMaps there should be."),
  }),
  manages: [{ group: "", resource: "configmaps" }],

  // Returns all that a Greeting should have. The host creates, repairs and prunes.
  reconcile({ name, spec }) {
    const objects = Array.from({ length: spec.replicas }, (_, index) => ({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: `${name}-${index}` },
      data: { message: spec.message },
    }));
    return { objects, status: { configMaps: objects.length } };
  },
});
