/** The fake answers the shared table of reads as the host does. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { type Context, definePlugin, HostError, type Json, type Source } from "../src/index.ts";
import { call, type World } from "../src/testing.ts";

const TABLE = JSON.parse(readFileSync(new URL("../../../tests/conformance/reads.json", import.meta.url), "utf8"));
const SOURCE: Source = { kind: "git", url: "https://example.com/a.git" };
const WORLD: World = {
  children: TABLE.children.map(({ object, cluster, health }: Json) => ({
    object,
    cluster,
    health: health && { state: health, message: "" },
    wave: 0,
  })),
  readable: TABLE.readable,
  podLogs: TABLE.podLogs,
  sources: [{ url: SOURCE.url, revision: "main", resolved: "c0ffee", files: TABLE.files }],
  tools: { kustomize: () => "" },
  http: () => ({ status: 200, headers: TABLE.responseHeaders }),
};

function ask(row: Json, context: Context): unknown {
  const { apiVersion = "v1", kind = "Service" } = row;
  const options = { ...row.options, namespace: row.namespace };
  const tree = context.open(SOURCE, "c0ffee");
  switch (row.ask) {
    case "get": {
      const steps: string[] = row.pointer.split("/").slice(1);
      const found = context.get(apiVersion, kind, row.name, options);
      return steps.reduce((value: Json | undefined, step) => value?.[step], found) ?? null;
    }
    case "list":
      return context.list(apiVersion, kind, row.selector, options).map(({ metadata }) => metadata.name);
    case "compare": {
      const { exists, changed, health } = context.compare({ manifest: row.manifest, ...row.options });
      return row.health ? health?.state : { exists, changed };
    }
    case "podLog":
      return context.podLog(row.pod, options);
    case "entries":
      return tree.entries(row.path, { recursive: row.recursive });
    case "file":
      return new TextDecoder().decode(tree.read(row.path));
    case "tool":
      return context.runTool(row.name, { [row.mount]: tree }, {});
    case "http":
      return context.http({ url: row.url }).headers[row.header];
    default:
      assert.fail(`there is no read called ${row.ask}`);
  }
}

for (const row of TABLE.reads) {
  test(JSON.stringify(row), async () => {
    let answer: unknown;
    const plugin = definePlugin({
      apiVersion: "example.com/v1",
      kind: "Thing",
      reconcile(_, context) {
        try {
          answer = ask(row, context);
        } catch (error) {
          if (!(error instanceof HostError)) throw error;
          answer = { error: error.kind };
        }
        return { objects: [] };
      },
    });
    const parent = structuredClone(TABLE.parent);
    if (row.clusterScopedParent) delete parent.metadata.namespace;
    await call(plugin, parent, WORLD).reconcile();
    assert.deepEqual(answer, row.answer);
  });
}
