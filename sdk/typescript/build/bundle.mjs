/** The project and the SDK as one module, with a table from its lines to the author's. */

import { createRequire } from "node:module";
import { join, relative, resolve, sep } from "node:path";
import { BuildError } from "./toolchain.mjs";

const SOURCES = resolve(import.meta.dirname, "../src");
const ENTRY = "wasmop-entry";

/**
 * @param {string} tools The toolchain's folder.
 * @param {{ name: string, version: string }} project
 * @returns {Promise<{ code: string, places: import("../src/stack.ts").Places }>}
 */
export async function bundle(tools, { name, version }) {
  const fromTools = createRequire(join(tools, "package.json"));
  const contents = `
    import { exportPlugin } from ${JSON.stringify(join(SOURCES, "guest/exports.ts"))};
    import { exportWebhooks } from ${JSON.stringify(join(SOURCES, "guest/webhooks.ts"))};
    import plugin from "./plugin.ts";
    export const reconciler = exportPlugin(plugin, ${JSON.stringify(name)}, ${JSON.stringify(version)});
    export const { admission, conversion } = exportWebhooks(plugin);`;
  const options = {
    stdin: { contents, resolveDir: process.cwd(), sourcefile: ENTRY },
    alias: { "@wasmop/sdk": join(SOURCES, "index.ts") },
    external: ["wasmop:*", "wasi:*"],
    bundle: true,
    format: "esm",
    // The engine is SpiderMonkey with the web's globals, and none of Node's modules.
    platform: "browser",
    target: "es2023",
    outfile: "bundle.js",
    sourcemap: "external",
    sourcesContent: false,
    write: false,
  };
  const built = await fromTools("esbuild")
    .build(options)
    .catch((/** @type {Error} */ error) => {
      const unresolved = error.message.includes("Could not resolve");
      throw new BuildError(
        unresolved
          ? "an import was not found: run `npm install`, and import none of Node's own modules"
          : "the source has errors",
      );
    });
  const [map, code] = [".map", ".js"].map(
    (end) => built.outputFiles.find((/** @type {{ path: string }} */ file) => file.path.endsWith(end)).text,
  );

  const { TraceMap, decodedMappings } = fromTools("@jridgewell/trace-mapping");
  const trace = new TraceMap(map);
  const places = placesOf(decodedMappings(trace), trace.sources);
  return { code: `${code}\nglobalThis.wasmopPlaces = ${JSON.stringify(places)};\n`, places };
}

/**
 * @param {[column: number, source?: number, line?: number][][]} mappings
 * @param {string[]} sources
 */
function placesOf(mappings, sources) {
  const ours = `${relative(".", SOURCES).replaceAll(sep, "/")}/`;
  const own = sources.map((path) => path !== ENTRY && !path.startsWith(ours) && !path.includes("node_modules/"));
  /** @type {import("../src/stack.ts").Places} */
  const places = {};
  for (const [index, segments] of mappings.entries()) {
    /** @type {[number, string][]} */
    const all = segments.map(([column, source = -1, line = 0]) => [
      column,
      own[source] ? `${sources[source]}:${line + 1}` : "",
    ]);
    const changes = all.filter(([, place], at) => place !== (all[at - 1]?.[1] ?? ""));
    if (changes.length > 0) places[index + 1] = changes;
  }
  return places;
}
