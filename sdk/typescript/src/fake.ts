/** The made-up world of a native test. */

import { toBytes } from "./bytes.ts";
import type { Discovery, Entry, Host, HttpRequest, Mounts, Tree } from "./context.ts";
import { HostError } from "./failure.ts";
import { fakeCluster, type Stored } from "./fake/cluster.ts";
import { written } from "./json.ts";
import type { Json, Manifest } from "./response.ts";

type Files = Record<string, string | Uint8Array>;

export interface FakeWorld {
  /** They are on every cluster. */
  readable?: Manifest[];
  discovery?: Discovery;
  /** By the Pod's name. */
  podLogs?: Record<string, string>;
  /** Each makes `revision` of the source at `url` resolve to `resolved`, which holds these files. */
  sources?: { url: string; revision: string; resolved: string; files: Files }[];
  /** The packed files, by path. */
  packed?: Files;
  tools?: Record<string, (mounts: Mounts, toolArguments: Json) => Uint8Array | string>;
  /** Stands in for every server. */
  http?: (request: HttpRequest) => { status: number; headers?: Record<string, string>; body?: Uint8Array | string };
  /** The start of 1970 by default. */
  now?: Date;
}

function missing(what: string): never {
  throw new HostError("not-found", `${what} does not exist`);
}

function invalid(why: string): never {
  throw new HostError("invalid", why);
}

export function fakeTree(given: Files): Tree {
  const files = new Map(Object.entries(given));
  const paths = [...files.keys()];

  /** Follows a path as a file system would. */
  function locate(path: string): string {
    const steps: string[] = [];
    for (const step of path.split("/").filter((each) => each !== "" && each !== ".")) {
      if (files.has(steps.join("/"))) missing(path);
      if (step === "..") {
        if (steps.pop() === undefined) invalid(`${path} leaves the source`);
      } else {
        steps.push(step);
        if (!paths.some((file) => `${file}/`.startsWith(`${steps.join("/")}/`))) missing(path);
      }
    }
    return steps.join("/");
  }

  return {
    entries(folder = "", { recursive = false } = {}) {
      const at = locate(folder);
      if (files.has(at)) invalid(`${folder} is not a folder`);
      const prefix = at && `${at}/`;
      const found = new Map<string, Entry["kind"]>();
      for (const path of paths.filter((each) => each.startsWith(prefix))) {
        const steps = path.slice(prefix.length).split("/");
        for (let depth = 1; depth <= (recursive ? steps.length : 1); depth++) {
          found.set(steps.slice(0, depth).join("/"), depth < steps.length ? "directory" : "file");
        }
      }
      return Array.from(found, ([path, kind]) => ({ path, kind })).sort((a, b) => (a.path < b.path ? -1 : 1));
    },
    read: (path) => toBytes(files.get(locate(path)) ?? invalid(`${path} is not a file`)),
  };
}

export function fakeHost(world: FakeWorld, objects: Stored[], ownNamespace: string | undefined): Host {
  const { sources = [] } = world;
  // A fixed sequence, so that tests repeat.
  let state = 1;
  const nextByte = () => {
    state = (state * 48271) % 0x7fffffff;
    return state % 256;
  };
  const cluster = fakeCluster(objects, world.podLogs ?? {}, ownNamespace);
  return {
    ...cluster,
    getIfGranted: cluster.get,
    packed: fakeTree(world.packed ?? {}),
    discover: () => world.discovery ?? { version: "", kinds: [] },
    resolve: ({ url }, revision) =>
      sources.find((each) => each.url === url && [each.revision, each.resolved].includes(revision))?.resolved ??
      missing(`${revision} of ${url}`),
    open: ({ url }, resolved) =>
      fakeTree(
        sources.find((each) => each.url === url && each.resolved === resolved)?.files ??
          missing(`${resolved} of ${url}`),
      ),
    runTool(name, mounts, toolArguments) {
      const run = world.tools?.[name] ?? missing(`the tool ${name}`);
      for (const path of Object.keys(mounts)) {
        if (!path.startsWith("/")) invalid(`the mount \`${path}\` must have an absolute path`);
      }
      return toBytes(run(mounts, written(toolArguments)));
    },
    http(request) {
      if (!/^https?:\/\//i.test(request.url)) invalid("a URL starts with http:// or https://");
      if (!world.http) throw new HostError("unavailable", "the test has no HTTP server");
      const { status, headers = {}, body = "" } = world.http({ method: "GET", ...request });
      const lowerCase = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
      return { status, headers: Object.fromEntries(lowerCase), body: toBytes(body) };
    },
    log: (level, message, fields = {}) => console.error(level, message, fields),
    now: () => new Date(world.now ?? 0),
    randomBytes: (count) => Uint8Array.from({ length: count }, nextByte),
  };
}
