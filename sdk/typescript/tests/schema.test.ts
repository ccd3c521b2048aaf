import assert from "node:assert/strict";
import { test } from "node:test";
import { parseJson, type Schema, schema, stringifyJson } from "../src/index.ts";
import { type Definition, definePlugin } from "../src/plugin.ts";
import { call } from "../src/testing.ts";

const INTEGER = { type: "integer", format: "int64" };
const TEXT = { type: "string" };
const port = schema.object({
  number: schema.integer({ minimum: 1, maximum: 65535 }),
  name: schema.string().optional(),
});

function echoing<T>(spec: Schema<T>, more: Partial<Definition<T, T, unknown>> = {}) {
  const reconcile = (parent: { spec: T }) => ({ objects: [], status: parent.spec });
  return definePlugin<T, T, unknown>({ apiVersion: "a.io/v1", kind: "Policy", spec, status: spec, reconcile, ...more });
}

const holding = (value: Schema<unknown>) => echoing(schema.object({ value }));
const rootOf = (plugin: Pick<ReturnType<typeof holding>, "describe">) =>
  plugin.describe().crds[0]?.spec.versions[0].schema.openAPIV3Schema;

test("each schema has its form in the CRD, and reads its values", async () => {
  const rows: [Schema<unknown>, object, unknown, unknown][] = [
    [schema.string().describe("A."), { ...TEXT, description: "A." }, "żółć 🎈", "żółć 🎈"],
    [schema.string().keywords({ pattern: "^a" }), { ...TEXT, pattern: "^a" }, "a", "a"],
    [schema.boolean().default(true), { type: "boolean", default: true }, false, false],
    [schema.integer().default(7), { ...INTEGER, default: 7 }, null, 7],
    [schema.int64({ maximum: 2n ** 62n }), { ...INTEGER, maximum: 2n ** 62n }, 1, 1n],
    [schema.int64(), INTEGER, -(2n ** 63n), -(2n ** 63n)],
    [schema.number(), { type: "number" }, 1.5, 1.5],
    [schema.intOrString(), { "x-kubernetes-int-or-string": true }, "50%", "50%"],
    [schema.enum("a", "b"), { ...TEXT, enum: ["a", "b"] }, "b", "b"],
    [schema.array(schema.integer()), { type: "array", items: INTEGER }, [1], [1]],
    [schema.record(schema.string()), { type: "object", additionalProperties: TEXT }, { a: "b" }, { a: "b" }],
    [schema.json(), { type: "object", "x-kubernetes-preserve-unknown-fields": true }, { a: [null] }, { a: [null] }],
  ];
  for (const [field, openApi, given, read] of rows) {
    assert.deepEqual(rootOf(holding(field)).properties.spec.properties.value, openApi);
    const { status } = await call(holding(field), { spec: { value: given, unknown: 1 } }).reconcile();
    assert.deepEqual(status, { value: read });
  }
});

test("a spec that does not fit fails for good and names the field", async () => {
  const rows: [Schema<unknown>, unknown, string][] = [
    [schema.integer(), "3", ": expected an integer of at most 53 bits"],
    [schema.integer(), 2n ** 53n + 1n, ": expected an integer of at most 53 bits"],
    [schema.int64(), 2n ** 63n, ": expected a 64-bit integer"],
    [schema.string(), null, ": is required"],
    [schema.enum("a", "b"), "c", ": expected one of a, b"],
    [schema.array(port), [{ number: 1 }, { number: 0 }], "[1].number: expected at least 1"],
    [schema.record(port), { a: { number: 65536 } }, ".a.number: expected at most 65535"],
    [port, [], ": expected an object"],
  ];
  for (const [field, value, problem] of rows) {
    const failure = { message: `spec.value${problem}`, permanent: true, reason: "InvalidSpec" };
    await assert.rejects(call(holding(field), { spec: { value } }).reconcile(), failure);
  }
});

test("a spec is required only if one of its fields is, and a status requires nothing", () => {
  const root = rootOf(echoing(port));
  assert.deepEqual([root.required, root.properties.spec.required], [["spec"], ["number"]]);
  assert.equal(root.properties.status.required, undefined);
  assert.deepEqual(Object.keys(root.properties.status.properties), [
    "number",
    "name",
    "observedGeneration",
    "conditions",
  ]);
  const lenient = rootOf(holding(schema.string().optional()));
  assert.deepEqual([lenient.required, lenient.properties.spec.default], [[], {}]);
});

test("a config with an unknown field is refused by name", () => {
  const plugin = echoing(port, { config: port });
  assert.throws(() => plugin.describe(undefined, { port: 1 }), {
    message: "config.port: unknown field; use number, name",
  });
});

test("the CRD follows the Reconciler's kind", () => {
  for (const [kind, plural] of Object.entries({ Policy: "policies", Gateway: "gateways", Patch: "patches" })) {
    const { crds, options } = echoing(port).describe({ apiVersion: "b.io/v2", kind });
    assert.deepEqual([crds[0]?.metadata.name, crds[0]?.spec.versions[0].name], [`${plural}.b.io`, "v2"]);
    assert.deepEqual(options, { for: { apiVersion: "b.io/v2", kind } });
  }
});

test("a plugin for an existing kind brings no CRD and writes no status", () => {
  const reads = [{ group: "", resource: "secrets", resourceNames: ["a"] }];
  const { crds, statusWriter, permissions } = echoing(port, { crd: false, reads }).describe();
  assert.deepEqual([crds, statusWriter], [[], "nobody"]);
  assert.deepEqual(permissions.read, [{ apiGroups: [""], resources: ["secrets"], resourceNames: ["a"] }]);
});

test("integers around the end of a number's range survive as text, and only those beyond it are bigints", () => {
  for (let step = -3n; step <= 3n; step++) {
    for (const exact of [2n ** 53n + step, step - 2n ** 53n, 2n ** 63n - 4n + step]) {
      const text = `{"a":[${exact},"${exact}",1e+30,0.1234567890123456]}`;
      const first = Number.isSafeInteger(Number(exact)) ? Number(exact) : exact;
      assert.deepEqual(parseJson(text), { a: [first, `${exact}`, 1e30, 0.1234567890123456] });
      assert.equal(stringifyJson(parseJson(text)), text);
    }
  }
});

test("without a bigint, the text is that of JSON.stringify", () => {
  const values = [
    {},
    [],
    [undefined, null, -0, 1e21],
    { a: undefined, b: () => 1, 'q"': [[], {}] },
    { at: new Date(0) },
    "\n\0é",
  ];
  for (const value of values) assert.equal(stringifyJson(value), JSON.stringify(value));
});

test("a long text survives wherever it is cut, also inside a character", () => {
  for (let shift = 0; shift < 4; shift++) {
    const text = "x".repeat(shift) + '🎈"\n'.repeat(10_000);
    assert.deepEqual(JSON.parse(stringifyJson({ text })), { text });
  }
});
