import assert from "node:assert/strict";
import { test } from "node:test";
import { conversion, definePlugin, type Json, schema } from "../src/index.ts";
import { call } from "../src/testing.ts";

const BASE = {
  apiVersion: "a.io/v1",
  kind: "Pool",
  spec: schema.object({
    size: schema.integer(),
    tier: schema.string().optional(),
    ports: schema.array(schema.object({ name: schema.string(), number: schema.integer().optional() })).optional(),
  }),
  status: schema.object({ ready: schema.integer() }),
  reconcile: () => ({ objects: [] }),
};

const plugin = definePlugin({
  ...BASE,
  mutate({ object: { spec, labels } }) {
    spec.tier ??= "small";
    if (spec.ports) {
      spec.ports = [{ name: "proxy" }, { name: "web", number: 80 }];
      labels.ports = "yes";
    }
  },
  validate({ object, old, user, dryRun }) {
    if (old && old.spec.size > object.spec.size)
      return { refusal: "too small", warnings: [`${user.username} ${dryRun}`] };
    return {};
  },
  webhooks: [
    { operations: ["DELETE"], validate: ({ object }) => ({ refusal: `${object.metadata.name} stays` }) },
    {
      for: { apiVersion: "v1", kind: "Pod" },
      mutate({ object }, context) {
        object.metadata.labels = context.getIfGranted("v1", "ConfigMap", "settings")?.data;
      },
    },
  ],
  admits: [{ group: "", resource: "pods" }],
  versions: [
    {
      name: "v1alpha1",
      stored: true,
      spec: conversion(schema.object({ replicas: schema.integer() }), BASE.spec, {
        toOwn: (old) => ({ size: old.replicas }),
        fromOwn: (own) => ({ replicas: own.size }),
      }),
      status: conversion(schema.object({ up: schema.integer() }), BASE.status, {
        toOwn: (old) => ({ ready: old.up }),
        fromOwn: (own) => ({ up: own.ready }),
      }),
    },
  ],
});

const pool = (spec: Json, version = "v1") => ({
  apiVersion: `b.io/${version}`,
  kind: "Pool",
  metadata: { name: "a" },
  spec,
});

test("a plugin without webhooks declares none", () => {
  const { options, permissions } = definePlugin(BASE).describe();
  assert.deepEqual([Object.keys(options), Object.keys(permissions)], [["for"], ["manage", "read"]]);
});

test("webhooks and versions are declared for the kind being served", () => {
  const { options, permissions, crds } = plugin.describe({ apiVersion: "b.io/v2", kind: "Pool" });
  assert.deepEqual(options.admission, {
    mutate: true,
    validate: true,
    kinds: [
      { apiVersion: "b.io/v2", kind: "Pool" },
      { apiVersion: "v1", kind: "Pod" },
    ],
    operations: ["CREATE", "UPDATE", "DELETE"],
  });
  assert.equal(options.converts, true);
  assert.deepEqual(permissions.admit, [{ apiGroups: [""], resources: ["pods"] }]);
  const [own, old] = crds[0]?.spec.versions ?? [];
  assert.deepEqual([own.name, own.storage, old.storage], ["v2", false, true]);
  assert.deepEqual(old.schema.openAPIV3Schema.properties.spec.required, ["replicas"]);
  assert.throws(() => plugin.describe({ apiVersion: "b.io/v1alpha1", kind: "Pool" }), /v1alpha1 is declared twice/);
});

test("defaulting keeps unknown fields and adds no nulls", async () => {
  const { object } = await call(plugin, pool({ size: 1, unknown: { a: null } })).mutate();
  assert.deepEqual(object, pool({ size: 1, tier: "small", unknown: { a: null } }));
  assert.deepEqual(await call(plugin, pool({ size: 1, tier: "big" })).mutate(), { warnings: [] });
});

test("items keep their unknown fields when others come and go", async () => {
  const ports = [
    { name: "debug", tls: false },
    { name: "web", tls: true },
  ];
  const { object } = await call(plugin, pool({ size: 1, ports })).mutate();
  assert.deepEqual(object?.spec.ports, [{ name: "proxy" }, { name: "web", tls: true, number: 80 }]);
  assert.deepEqual(object?.metadata, { name: "a", labels: { ports: "yes" } });
});

test("another kind comes as JSON and its webhook may read", async () => {
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { namespace: "own" } };
  const metadata = { name: "settings", namespace: "own" };
  const readable = [{ apiVersion: "v1", kind: "ConfigMap", metadata, data: { a: "b" } }];
  const { object } = await call(plugin, pod, { readable }).mutate();
  assert.deepEqual(object, { ...pod, metadata: { namespace: "own", labels: { a: "b" } } });
  assert.deepEqual(await call(plugin, pod).validate(), { warnings: [] });
});

test("validation sees the request and only its own operations", async () => {
  const validate = (size: unknown, world = {}) => call(plugin, pool({ size }), world).validate();
  const shrunk = await validate(1, { old: pool({ size: 2 }), user: { username: "ada" }, dryRun: true });
  assert.deepEqual(shrunk, { refusal: "too small", warnings: ["ada true"] });
  assert.equal((await validate(1, { old: pool({ size: "two" }) })).refusal, undefined);
  assert.equal((await validate(1, { deleting: true })).refusal, "a stays");
  assert.match((await validate("one")).refusal ?? "", /^spec.size: expected an integer/);
});

test("a wrong answer is not taken for consent", async () => {
  for (const wrong of [false, "no", { allowed: false }, { warnings: "one" }]) {
    const validating = definePlugin({ ...BASE, validate: () => wrong as never });
    await assert.rejects(call(validating, pool({ size: 1 })).validate(), TypeError);
  }
});

test("conversion goes both ways and takes parts of objects", () => {
  const old = { ...pool({ replicas: 2 }, "v1alpha1"), status: { up: 1, conditions: [] } };
  const own = call(plugin, old).convert("b.io/v1");
  assert.deepEqual(own, { ...pool({ size: 2 }), status: { ready: 1, conditions: [] } });
  assert.deepEqual(call(plugin, own).convert("b.io/v1alpha1"), old);
  assert.deepEqual(call(plugin, pool({}, "v1alpha1")).convert("b.io/v1"), pool({ size: 0 }));
});

test("packed files are read when describing and in a call", async () => {
  const packing = definePlugin({
    ...BASE,
    reconcile: (_, { packed }) => ({ objects: [], status: { ready: packed.entries().length } }),
    amend({ options }, _, packed) {
      options.tools = [new TextDecoder().decode(packed.read("tool"))];
    },
  });
  const prepared = call(packing, pool({ size: 1 }), { packed: { tool: "helm", b: "" } });
  assert.deepEqual(prepared.describe().options.tools, ["helm"]);
  assert.deepEqual((await prepared.reconcile()).status, { ready: 2 });
});
