/** Hello: a web server behind a NodePort Service. */

import { type Context, type Infer, type Parent, type Response, schema } from "@wasmop/sdk";

const DEFAULT = { image: "registry.k8s.io/e2e-test-images/agnhost:2.53", args: ["netexec", "--http-port=8395"] };

export const specFields = {
  size: schema.integer({ minimum: 0, maximum: 2 ** 31 - 1 }).describe("How many Pods to run."),
  image: schema.string().optional().describe("An image that answers on port 8395."),
  nodePort: schema.integer({ minimum: 1, maximum: 65535 }).optional().describe("Left to the cluster if not given."),
};
export const config = schema.object({
  image: schema.string().optional(),
  adopt: schema.boolean().default(false),
  webhooks: schema.boolean().default(false),
});
const spec = schema.object(specFields);

export function hello(parent: Parent<Infer<typeof spec>>, context: Context<Infer<typeof config>>): Response {
  const { name } = parent;
  const { adopt } = context.config;
  const { size, nodePort, image = context.config.image } = parent.spec;
  const id = ["apps/v1", "Deployment", name] as const;
  const live = context.child(...id) ?? (adopt ? context.get(...id) : undefined);
  // A selector cannot change, so a Deployment that exists keeps its own.
  const labels = live?.spec?.selector?.matchLabels ?? {
    "app.kubernetes.io/instance": name,
    "app.kubernetes.io/name": "echoservice",
  };
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name },
    spec: { type: "NodePort", selector: labels, ports: [{ protocol: "TCP", port: 8375, targetPort: 8395, nodePort }] },
  };
  const containers = [{ name: "echoservice", ...(image ? { image } : DEFAULT) }];
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: {
      replicas: size,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers } },
    },
  };
  const { replicas = 0, readyReplicas = 0 } = live?.status ?? {};
  const terms = Object.keys(labels)
    .toSorted()
    .map((key) => `${key}=${labels[key]}`);
  return {
    objects: [service, deployment].map((manifest) => ({ manifest, adopt })),
    status: { replicas, readyReplicas, selector: terms.join(",") },
  };
}
