import assert from "node:assert/strict";
import { test } from "node:test";
import { call } from "@wasmop/sdk/testing";
import plugin from "./plugin.ts";

test("each replica gets a ConfigMap", async () => {
  const parent = { metadata: { name: "a" }, spec: { replicas: 2, message: "Hi" } };
  const { objects, status } = await call(plugin, parent).reconcile();
  const said = objects.map(({ manifest }) => `${manifest.metadata.name} says ${manifest.data.message}`);
  assert.deepEqual(said, ["a-0 says Hi", "a-1 says Hi"]);
  assert.deepEqual(status, { configMaps: 2 });
});
