import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import plugin from "../examples/dns-record.ts";
import greeting from "../examples/greeting.ts";
import type { HttpRequest } from "../src/index.ts";
import { call } from "../src/testing.ts";
import { project, SDK } from "./project.ts";

const RECORD = { metadata: { name: "a", namespace: "b" }, spec: { address: "192.0.2.1" } };
const read = (path: string) => readFileSync(join(SDK, path), "utf8");

test("each block of TypeScript in the docs comes from a tested file", () => {
  const files = globSync("{template,examples}/*.ts", { cwd: SDK }).map(read);
  const blocks = Array.from(read("../../docs/typescript.md").matchAll(/```ts\n(.*?)```/gs), ([, block = ""]) => block);
  assert.ok(blocks.length > 0);
  assert.deepEqual(
    blocks.filter((block) => !files.some((file) => file.includes(block))),
    [],
  );
});

test("the template passes its own test", (t) => {
  const run = spawnSync(process.execPath, ["--test"], { cwd: project(t, {}), env: {}, encoding: "utf8" });
  assert.match(run.stdout, /pass 1\b/);
  assert.equal(run.status, 0);
});

test("a record is put and then deleted", async () => {
  const seen: HttpRequest[] = [];
  const http = (request: HttpRequest) => {
    seen.push(request);
    return { status: request.method === "PUT" ? 200 : 404 };
  };
  assert.ok((await call(plugin, RECORD, { http }).reconcile()).requeueAfterMillis);
  assert.ok((await call(plugin, RECORD, { http }).finalize()).done);
  const url = "https://dns.example.com/records/a.b";
  assert.deepEqual(seen, [
    { method: "PUT", url, body: "192.0.2.1" },
    { method: "DELETE", url, body: "" },
  ]);
});

test("a refused record fails for good", async () => {
  await assert.rejects(call(plugin, RECORD, { http: () => ({ status: 400 }) }).reconcile(), { permanent: true });
});

test("an old greeting is converted, defaulted and checked", async () => {
  const old = { apiVersion: "example.com/v1alpha1", spec: { name: "Ada Lovelace" } };
  const { object = {} } = await call(greeting, call(greeting, old).convert("example.com/v1")).mutate();
  assert.deepEqual(object.spec, { first: "Ada", last: "Lovelace", language: "en" });
  assert.deepEqual(call(greeting, object).convert("example.com/v1alpha1"), old);
  assert.ok((await call(greeting, { spec: { first: "" } }).validate()).refusal);
});
