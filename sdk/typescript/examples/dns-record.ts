/** A record at a DNS provider, which goes when its parent does. */

import { type Context, definePlugin, Failure, type Parent, schema } from "../src/index.ts";

function send(method: string, record: Parent, context: Context<{ api: string }>, body = "") {
  const url = `${context.config.api}/records/${record.name}.${record.namespace}`;
  const { status } = context.http({ method, url, body });
  if (status >= 300 && !(method === "DELETE" && status === 404)) {
    throw new Failure(`the provider answered ${status}`, { permanent: status === 400, reason: "Refused" });
  }
}

export default definePlugin({
  apiVersion: "example.com/v1",
  kind: "Record",
  spec: schema.object({ address: schema.string() }),
  config: schema.object({ api: schema.string().default("https://dns.example.com") }),

  reconcile(record, context) {
    send("PUT", record, context, record.spec.address);
    return { objects: [], requeueAfterMillis: 3_600_000 };
  },

  finalize(record, context) {
    send("DELETE", record, context);
    return { done: true };
  },
});
