/**
 * Builds the plugin in the current folder: `node build.mjs OUTPUT`. `wasmop build` runs this.
 * With `--toolchain` in place of the output, it installs the compilers and prints their folder.
 */

import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

if (Number.parseInt(process.versions.node, 10) < 24) {
  console.error(
    `building a TypeScript plugin needs Node.js 24 or later, and node is ${process.version}; install it from https://nodejs.org/`,
  );
  process.exit(1);
}

const { bundle } = await import("./bundle.mjs");
const { BuildError, toolchain } = await import("./toolchain.mjs");

function readProject() {
  let project;
  try {
    project = JSON.parse(new TextDecoder().decode(readFileSync("package.json")));
  } catch (error) {
    throw new BuildError(`package.json: ${error}`);
  }
  if (typeof project?.name !== "string" || typeof project.version !== "string")
    throw new BuildError("package.json: give it a name and a version");
  if (!existsSync("plugin.ts"))
    throw new BuildError("there is no plugin.ts; write it, with `export default definePlugin({ ... })`");
  return project;
}

/** @param {string} output */
async function build(output) {
  const project = readProject();
  const tools = toolchain();
  const { code, places } = await bundle(tools, project);
  const scratch = mkdtempSync(join(tmpdir(), "wasmop-"));
  try {
    writeFileSync(join(scratch, "bundle.js"), code);
    // jco reads the WIT in a sandbox of its own, which follows no symbolic link.
    cpSync(join(import.meta.dirname, "../wit"), join(scratch, "wit"), { recursive: true, dereference: true });
    const jco = join(tools, "node_modules/.bin/jco");
    const flags = ["--wit", "wit", "--world-name", "guest", "--disable", "fetch-event", "--out", resolve(output)];
    const run = spawnSync(process.execPath, [jco, "componentize", "bundle.js", ...flags], {
      cwd: scratch,
      encoding: "utf8",
    });
    const early = /unknown imported function: '([^'@]+)/.exec(run.stderr)?.[1];
    if (early)
      throw new BuildError(`the top level of a module uses ${early}, which only a call has; move that into a function`);
    if (run.status !== 0) {
      const said = `${run.stdout}${run.stderr}`.replace(/^\s+at .*node(_modules|:internal).*\n/gm, "");
      throw new BuildError(
        said.replace(/[\w/]*bundle\.js:(\d+):\d+/g, (frame, line) => places[line]?.[0]?.[1] || frame).trim(),
      );
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

try {
  const [output, ...others] = process.argv.slice(2);
  if (!output || others.length > 0) throw new BuildError("usage: node build.mjs OUTPUT");
  if (output === "--toolchain") console.log(toolchain());
  else await build(output);
} catch (error) {
  console.error(error instanceof BuildError ? error.message : error);
  process.exitCode = 1;
}
