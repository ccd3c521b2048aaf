/** The conformance plugin: Hello, or the probe that `spec.probe` names. */

import { definePlugin, Failure, schema } from "@wasmop/sdk";
import { config, hello } from "./hello.ts";
import { probes, spec } from "./probes.ts";
import { v1alpha1, webhooks } from "./webhooks.ts";

export default definePlugin({
  apiVersion: "mygroup.example.com/v1",
  kind: "Hello",
  spec,
  config,
  status: schema.object({
    replicas: schema.integer().optional(),
    readyReplicas: schema.integer().optional(),
    selector: schema.string().optional(),
    big: schema.int64().optional(),
  }),
  crd: {
    scale: {
      specReplicasPath: ".spec.size",
      statusReplicasPath: ".status.replicas",
      labelSelectorPath: ".status.selector",
    },
    columns: [
      { name: "Size", type: "integer", jsonPath: ".spec.size" },
      { name: "Ready", type: "integer", jsonPath: ".status.readyReplicas" },
    ],
  },
  manages: [
    { group: "apps", resource: "deployments" },
    { group: "", resource: "services" },
    { group: "", resource: "configmaps" },
  ],
  reads: [{ group: "apps", resource: "deployments" }],
  patches: [{ group: "apps", resource: "deployments" }],
  admits: [{ group: "", resource: "serviceaccounts" }],
  versions: [v1alpha1],
  ...webhooks,
  actions: [{ name: "greet", description: "Say hello", arguments: [{ name: "who", type: "string", required: true }] }],

  reconcile(parent, context) {
    if (parent.spec.probe) {
      const probe = probes[parent.spec.probe];
      if (!probe) throw new Failure(`there is no probe ${parent.spec.probe}`, { permanent: true });
      return probe(parent, context);
    }
    const response = hello(parent, context);
    const who = context.action?.arguments.who;
    if (who === "nobody") response.refuseAction = "nobody is not here";
    else if (who !== undefined) response.events = [{ reason: "Greeted", message: `Hello, ${who}` }];
    return response;
  },

  finalize({ annotations: { hold } }) {
    return hold === undefined ? { done: true } : { done: false, events: [{ reason: "Held", message: hold }] };
  },
});
