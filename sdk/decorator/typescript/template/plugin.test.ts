import assert from "node:assert/strict";
import { test } from "node:test";
import { call } from "@wasmop/sdk/testing";
import plugin from "./plugin.ts";

test("the annotation goes into a ConfigMap", async () => {
  const parent = { metadata: { name: "a", annotations: { "example.com/message": "Hi" } } };
  const { objects } = await call(plugin, parent).reconcile();
  assert.equal(objects[0]?.manifest.data.message, "Hi");
});
