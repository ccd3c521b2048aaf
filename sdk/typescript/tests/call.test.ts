import assert from "node:assert/strict";
import { test } from "node:test";
import { type Context, definePlugin, type Response, type Source, schema, type Tree, waiting } from "../src/index.ts";
import { call, type World } from "../src/testing.ts";

const KIND = { apiVersion: "a.io/v1", kind: "A" };
const PARENT = { metadata: { name: "a", namespace: "own" } };
const SOURCE: Source = { kind: "git", url: "https://example.com/a.git" };
const sources = [
  { url: SOURCE.url, revision: "main", resolved: "c0ffee", files: { "a/b/c.txt": "deep", "a/d": "x", e: "" } },
];

function contextOf(world: World = {}): Promise<Context> {
  return new Promise((resolve) => {
    const plugin = definePlugin({
      ...KIND,
      reconcile(_, context) {
        resolve(context);
        return { objects: [] };
      },
    });
    call(plugin, PARENT, world).reconcile();
  });
}

const configMap = (name: string, labels = {}, namespace = "own") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace, labels },
});

test("reads look in the parent's namespace and see the children", async () => {
  const [child, elsewhere] = [configMap("child"), configMap("far", {}, "other")];
  const context = await contextOf({ children: [child], readable: [elsewhere] });
  assert.deepEqual(context.child("v1", "ConfigMap", "child"), child);
  assert.equal(context.child("v1", "Secret", "child"), undefined);
  assert.equal(context.get("v1", "ConfigMap", "far"), undefined);
  assert.deepEqual(context.get("v1", "ConfigMap", "far", { namespace: "other" }), elsewhere);
  assert.deepEqual(context.list("v1", "ConfigMap", "", { namespace: "*" }), [elsewhere, child]);
});

test("a comparison points at what would change, apart from what is kept live", async () => {
  const context = await contextOf({ readable: [{ ...configMap("a"), data: { same: "1" } }] });
  const manifest = { ...configMap("a"), data: { same: "1", "a/b": "2", kept: "3" } };
  assert.deepEqual(context.compare({ manifest, keepLive: ["/data/kept"] }).changed, ["/data/a~1b"]);
  assert.equal(context.compare(configMap("b")).exists, false);
});

test("a source is resolved, listed, read and shown to a tool", async () => {
  const context = await contextOf({
    sources,
    tools: { cat: (mounts, { path }) => (mounts["/in"] as Tree).read(path) },
  });
  const tree = context.open(SOURCE, context.resolve(SOURCE, "main"));
  assert.deepEqual(tree.entries(), [
    { path: "a", kind: "directory" },
    { path: "e", kind: "file" },
  ]);
  assert.deepEqual(
    tree.entries("./a/", { recursive: true }).map(({ path }) => path),
    ["b", "b/c.txt", "d"],
  );
  assert.equal(tree.read("e").length, 0);
  assert.equal(new TextDecoder().decode(context.runTool("cat", { "/in": tree }, { path: "a/b/c.txt" })), "deep");
});

test("what the world lacks is a transient error", async () => {
  const context = await contextOf({ sources });
  const absent = { kind: "not-found", permanent: false };
  assert.throws(() => context.resolve(SOURCE, "other"), absent);
  assert.throws(() => context.open(SOURCE, "c0ffee").read("z"), absent);
  assert.throws(() => context.open(SOURCE, "c0ffee").entries("z"), absent);
  assert.throws(() => context.runTool("helm", {}, {}), absent);
  assert.throws(() => context.podLog("a"), absent);
  assert.throws(() => context.http({ url: "https://example.com" }), { kind: "unavailable", permanent: false });
});

test("random text repeats from test to test, but not within one", async () => {
  const context = await contextOf();
  const first = context.randomText(24);
  assert.match(first, /^[a-z2-9]{24}$/);
  assert.equal(first, (await contextOf()).randomText(24));
  assert.notEqual(first, context.randomText(24));
});

test("a status that does not fit is absent", async () => {
  const plugin = definePlugin({
    ...KIND,
    status: schema.object({ count: schema.integer() }),
    reconcile: async ({ status }) => ({ objects: [], status: { count: (status?.count ?? 0) + 1 } }),
  });
  assert.deepEqual((await call(plugin, { status: { count: 1 } }).reconcile()).status, { count: 2 });
  assert.deepEqual((await call(plugin, { status: { conditions: [] } }).reconcile()).status, { count: 1 });
});

test("a result that the host could not take, or would take for something else, throws", async () => {
  const rows: [unknown, RegExp][] = [
    [undefined, /reconcile must return/],
    [configMap("a"), /reconcile must return/],
    [{ objects: [{ ...configMap("a"), data: new Map() }] }, /"data" is a Map/],
    [{ objects: [], health: { state: "Healthy" } }, /health.state is "Healthy"; use one of healthy, /],
    [{ objects: [{ manifest: configMap("a"), mode: "patch" }] }, /mode is "patch"/],
    [{ objects: [], status: { ratio: Number.NaN } }, /"ratio" is NaN/],
  ];
  for (const [result, message] of rows) {
    await assert.rejects(
      call(definePlugin({ ...KIND, reconcile: () => result as Response }), PARENT).reconcile(),
      message,
    );
  }
});

test("waiting gives its reason and prunes nothing", async () => {
  const response = await call(definePlugin({ ...KIND, reconcile: () => waiting("no key yet") }), PARENT).reconcile();
  assert.deepEqual(response.health, { state: "progressing", message: "no key yet" });
  assert.deepEqual([response.objects, response.prune], [[], false]);
});
