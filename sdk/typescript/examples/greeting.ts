/** A kind with a default, a check and a second version. */

import { conversion, definePlugin, schema } from "../src/index.ts";

const spec = schema.object({
  first: schema.string(),
  last: schema.string().optional(),
  language: schema.string().optional(),
});

const v1alpha1 = conversion(schema.object({ name: schema.string() }), spec, {
  toOwn({ name }) {
    const [first = "", ...rest] = name.split(" ");
    return { first, last: rest.join(" ") || undefined };
  },
  fromOwn: ({ first, last }) => ({ name: last ? `${first} ${last}` : first }),
});

export default definePlugin({
  apiVersion: "example.com/v1",
  kind: "Greeting",
  spec,
  versions: [{ name: "v1alpha1", spec: v1alpha1 }],
  mutate({ object }) {
    object.spec.language ??= "en";
  },
  validate: ({ object }) => (object.spec.first ? {} : { refusal: "spec.first is empty" }),
  reconcile: ({ spec }) => ({ objects: [], status: { message: `Hello, ${spec.first}` } }),
});
