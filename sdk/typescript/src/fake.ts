/** The made-up world of a native test. */

import { toBytes } from "./bytes.ts";
import type { Discovery, Entry, Host, HttpRequest, Mounts, ReadOptions, Tree } from "./context.ts";
import { HostError } from "./failure.ts";
import { stringifyJson, written } from "./json.ts";
import { asWanted, type Json, type Manifest } from "./response.ts";

type Files = Record<string, string | Uint8Array>;

export interface FakeWorld {
  readable?: Manifest[];
  discovery?: Discovery;
  /** By the Pod's name. */
  podLogs?: Record<string, string>;
  /** Each makes `revision` of the source at `url` resolve to `resolved`, which holds these files. */
  sources?: { url: string; revision: string; resolved: string; files: Files }[];
  tools?: Record<string, (mounts: Mounts, toolArguments: Json) => Uint8Array | string>;
  /** Stands in for every server. */
  http?: (request: HttpRequest) => { status: number; headers?: Record<string, string>; body?: Uint8Array | string };
  /** The start of 1970 by default. */
  now?: Date;
}

const TERM = /^(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\((.*)\))?$/;

function missing(what: string): never {
  throw new HostError("not-found", `${what} does not exist`);
}

function selects(selector: string, labels: Json): boolean {
  const terms = selector.split(/,(?![^(]*\))/).map((term) => term.trim());
  return terms.filter(Boolean).every((term) => {
    const [, absent, key, equality, value, membership, listed] = TERM.exec(term) ?? [];
    if (!key) throw new HostError("invalid", `the selector's term "${term}" is malformed`);
    const values = listed?.split(",").map((each) => each.trim()) ?? [value];
    const holds = equality || membership ? values.includes(labels[key]) : Object.hasOwn(labels, key);
    return absent || equality === "!=" || membership === "notin" ? !holds : holds;
  });
}

function differences(wanted: unknown, live: unknown, pointer: string): string[] {
  if (typeof wanted !== "object" || wanted === null || Array.isArray(wanted)) {
    return stringifyJson(wanted) === stringifyJson(live) ? [] : [pointer];
  }
  return Object.entries(wanted).flatMap(([key, value]) =>
    differences(
      value,
      (live as Json | undefined)?.[key],
      `${pointer}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`,
    ),
  );
}

function fakeTree(files: Files): Tree {
  const segments = (path: string) => path.split("/").filter((segment) => segment !== "" && segment !== ".");
  return {
    entries(folder = "", { recursive = false } = {}) {
      const prefix = segments(folder)
        .map((segment) => `${segment}/`)
        .join("");
      const found = new Map<string, Entry["kind"]>();
      for (const path of Object.keys(files).filter((each) => each.startsWith(prefix))) {
        const steps = segments(path.slice(prefix.length));
        for (let depth = 1; depth <= (recursive ? steps.length : 1); depth++) {
          found.set(steps.slice(0, depth).join("/"), depth < steps.length ? "directory" : "file");
        }
      }
      if (prefix && found.size === 0) missing(folder);
      return Array.from(found, ([path, kind]) => ({ path, kind })).sort((a, b) => (a.path < b.path ? -1 : 1));
    },
    read: (path) => toBytes(files[segments(path).join("/")] ?? missing(path)),
  };
}

export function fakeHost(world: FakeWorld, ownNamespace: string | undefined): Host {
  const { readable = [], sources = [] } = world;
  // A fixed sequence, so that tests repeat.
  let state = 1;
  const nextByte = () => {
    state = (state * 48271) % 0x7fffffff;
    return state % 256;
  };
  const place = ({ metadata }: Manifest) => `${metadata.namespace ?? ""} ${metadata.name}`;
  const list = (apiVersion: string, kind: string, selector = "", { namespace = ownNamespace }: ReadOptions = {}) =>
    written(readable)
      .filter((each) => each.apiVersion === apiVersion && each.kind === kind)
      .filter(({ metadata }) => namespace === "*" || [undefined, namespace].includes(metadata.namespace))
      .filter(({ metadata }) => selects(selector, metadata.labels ?? {}))
      .sort((a, b) => (place(a) < place(b) ? -1 : 1));
  const get: Host["get"] = (apiVersion, kind, name, options) =>
    list(apiVersion, kind, "", options).find((each) => each.metadata.name === name);
  return {
    get,
    list,
    discover: () => world.discovery ?? { version: "", kinds: [] },
    compare(wanted) {
      const { manifest, keepLive = [] } = written(asWanted(wanted));
      const live = get(manifest.apiVersion, manifest.kind, manifest.metadata.name, {
        namespace: manifest.metadata.namespace,
      });
      const changed = live ? differences(manifest, live, "") : [];
      return {
        exists: live !== undefined,
        changed: changed.filter((path) => !keepLive.some((kept) => `${path}/`.startsWith(`${kept}/`))),
      };
    },
    podLog: (pod, { tailLines = 1000 } = {}) =>
      (world.podLogs?.[pod] ?? missing(`Pod ${pod}`))
        .split(/(?<=\n)/)
        .slice(-tailLines)
        .join(""),
    resolve: ({ url }, revision) =>
      sources.find((each) => each.url === url && [each.revision, each.resolved].includes(revision))?.resolved ??
      missing(`${revision} of ${url}`),
    open: ({ url }, resolved) =>
      fakeTree(
        sources.find((each) => each.url === url && each.resolved === resolved)?.files ??
          missing(`${resolved} of ${url}`),
      ),
    runTool: (name, mounts, toolArguments) =>
      toBytes((world.tools?.[name] ?? missing(`the tool ${name}`))(mounts, written(toolArguments))),
    http(request) {
      if (!world.http) throw new HostError("unavailable", "the test has no HTTP server");
      const { status, headers = {}, body = "" } = world.http({ method: "GET", ...request });
      return { status, headers, body: toBytes(body) };
    },
    log: (level, message, fields = {}) => console.error(level, message, fields),
    now: () => new Date(world.now ?? 0),
    randomBytes: (count) => Uint8Array.from({ length: count }, nextByte),
  };
}
