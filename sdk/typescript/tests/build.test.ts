import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { bundle } from "../build/bundle.mjs";
import { toolchain } from "../build/toolchain.mjs";
import { explain } from "../src/stack.ts";
import { project, SDK } from "./project.ts";

test("a broken project is told what to mend", (t) => {
  const rows: [Record<string, string>, RegExp][] = [
    [{ "package.json": "{" }, /^package\.json: SyntaxError/],
    [{ "package.json": '\ufeff{"name": "a"}\r\n' }, /give it a name and a version/],
    [{ "plugin.ts": "\nconst a: = 1;" }, /plugin\.ts:2:9/],
    [{ "plugin.ts": 'export { default } from "absent";' }, /"absent".*run `npm install`/s],
  ];
  for (const [files, message] of rows) {
    const run = spawnSync(process.execPath, [join(SDK, "build/build.mjs"), "out.wasm"], {
      cwd: project(t, files),
      encoding: "utf8",
    });
    assert.equal(run.status, 1);
    assert.match(run.stderr, message);
    assert.doesNotMatch(run.stderr, /^\s+at /m);
  }
});

test("a package is bundled, and an exception in it is put at the author's line", async (t) => {
  const folder = project(t, {
    "node_modules/thrower/package.json": "{}",
    "node_modules/thrower/index.js": 'exports.raise = () => { throw new Error("in the package"); };',
    "plugin.ts": 'export { default } from "./lib/deep.ts";',
    "lib/deep.ts":
      'import { raise } from "thrower";\ninterface Erased {\n}\nexport default () => String(\n  1,\n) + raise("🎈");',
  });
  process.chdir(folder);
  const { code, places } = await bundle(toolchain(), { name: "a", version: "1" }).finally(() => process.chdir(SDK));
  const frame = (text: string) => {
    const before = code.slice(0, code.indexOf(text)).split("\n");
    return `f@bundle.js:${before.length}:${(before.at(-1)?.length ?? 0) + 1}`;
  };
  const error = Object.assign(new RangeError("no"), {
    stack: [frame('new Error("in the'), frame("raise)(")].join("\n"),
  });
  assert.equal(explain(error, places), "lib/deep.ts:6: RangeError: no");
  assert.equal(explain("just text", places), "just text");
});
