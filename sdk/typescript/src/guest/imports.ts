/** The host's imports. */

import * as clock from "wasmop:plugin/clock@1.0.0";
import * as cluster from "wasmop:plugin/cluster@1.0.0";
import * as log from "wasmop:plugin/log@1.0.0";
import * as random from "wasmop:plugin/random@1.0.0";
import * as sources from "wasmop:plugin/sources@1.0.0";
import * as tools from "wasmop:plugin/tools@1.0.0";
import { toBytes } from "../bytes.ts";
import type { Host, Mounts, ReadOptions, Tree } from "../context.ts";
import { type ErrorKind, HostError, ToolError } from "../failure.ts";
import { parseJson, stringifyJson } from "../json.ts";
import type { Source } from "../references.ts";
import { asWanted, type Manifest, type WantedObject } from "../response.ts";
import { send } from "./http.ts";
import { payloadOf } from "./payload.ts";

const MAX_RANDOM_BYTES = 1 << 20;
const handles = new WeakMap<Tree, string>();

function ask<T>(question: () => T): T {
  try {
    return question();
  } catch (thrown) {
    const { kind, message } = payloadOf<{ kind: ErrorKind; message: string }>(thrown);
    throw new HostError(kind, message);
  }
}

export function lowerObject({ manifest, mode = "apply", ...options }: WantedObject) {
  return { manifest: stringifyJson(manifest), mode, options: stringifyJson(options) };
}

function lowerSource({ kind, url, ...options }: Source) {
  return { kind, url, options: stringifyJson(options) };
}

function lowerContent(content: Mounts[string]): tools.Content {
  if (typeof content === "string" || content instanceof Uint8Array) return { tag: "file", val: toBytes(content) };
  const handle = handles.get(content);
  if (handle === undefined) throw new TypeError("a mount is a string, a Uint8Array or an opened tree");
  return { tag: "tree", val: handle };
}

function treeOf(handle: string): Tree {
  const tree: Tree = {
    entries: (folder = "", { recursive = false } = {}) => ask(() => sources.entries(handle, folder, recursive)),
    read: (path) => ask(() => sources.read(handle, path)),
  };
  handles.set(tree, handle);
  return tree;
}

function get(
  apiVersion: string,
  kind: string,
  name: string,
  { namespace, ...options }: ReadOptions & { optional?: true } = {},
) {
  const found = ask(() => cluster.get({ kind: { apiVersion, kind }, namespace, name }, stringifyJson(options)));
  return found === undefined ? undefined : (parseJson(found) as Manifest);
}

export const host: Host = {
  get,
  getIfGranted: (apiVersion, kind, name, options) => get(apiVersion, kind, name, { ...options, optional: true }),
  list(apiVersion, kind, selector = "", { namespace, ...options } = {}) {
    const found = ask(() => cluster.list({ apiVersion, kind }, namespace, selector, stringifyJson(options)));
    return found.map((each) => parseJson(each) as Manifest);
  },
  discover(options = {}) {
    const { version, kinds } = ask(() => cluster.discover(stringifyJson(options)));
    return { version, kinds: kinds.map((served) => ({ ...served, ...served.kind })) };
  },
  compare: (wanted) => ask(() => cluster.compare(lowerObject(asWanted(wanted)))),
  podLog: (pod, { namespace, ...options } = {}) => ask(() => cluster.podLog(namespace, pod, stringifyJson(options))),
  resolve: (source, revision) => ask(() => sources.resolve(lowerSource(source), revision)),
  open: (source, resolved) => treeOf(ask(() => sources.open(lowerSource(source), resolved))),
  packed: treeOf("packed"),
  runTool(name, mounts, toolArguments) {
    const lowered = Object.entries(mounts).map(([path, content]) => ({ path, content: lowerContent(content) }));
    const answer = ask(() => tools.run(name, lowered, stringifyJson(toolArguments)));
    if (answer.tag === "ok") return answer.val;
    const { tag, val } = answer.val;
    throw tag === "failed" ? new ToolError(val) : new ToolError(`the tool needs ${val.join(", ")}`, val);
  },
  http: send,
  log(level, message, fields = {}) {
    log.write(
      level,
      String(message),
      Object.entries(fields).map(([key, value]) => [key, String(value)]),
    );
  },
  now: () => new Date(Number(clock.nowMillis())),
  randomBytes(count) {
    if (!Number.isInteger(count) || count < 0 || count > MAX_RANDOM_BYTES) {
      throw new RangeError(`the count of random bytes must be from 0 to ${MAX_RANDOM_BYTES}`);
    }
    return random.bytes(count);
  },
};
