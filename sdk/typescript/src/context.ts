/** What a call was given, and its way to everything outside the sandbox. */

import type { Cluster, Source } from "./references.ts";
import type { Health, Json, Manifest, WantedObject } from "./response.ts";

/** A child as it is now. */
export interface Child {
  /** The live object, without `managedFields`. */
  object: Manifest;
  /** Absent if its kind has no notion of health. */
  health?: Health | undefined;
  cluster?: Cluster | undefined;
  wave: number;
  /** It is no child yet: the plugin has asked to adopt it, and nothing has been written to it. */
  adopting?: boolean | undefined;
}

/** What the last pass did about one object. */
export interface Outcome {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string | undefined;
  cluster?: Cluster | undefined;
  effect: "applied" | "unchanged" | "waiting" | "pruned" | "refused";
  /** Why it is waiting or was refused. */
  message: string;
}

/** What a user asked for with `wasmop action`. The host withdraws it once a call returns. */
export interface Action {
  /** Differs for each request. After a crash of the host, a call may see the same one again. */
  id: string;
  name: string;
  arguments: Json;
  /** The Kubernetes user who asks. Whoever may patch the parent can write any name, so it grants nothing. */
  user?: string;
}

/** Where a read looks: by default in the parent's namespace and cluster. */
export interface ReadOptions {
  /** A list may use `*` for all. */
  namespace?: string;
  cluster?: Cluster;
  /** Keep `metadata.managedFields`. */
  managedFields?: boolean;
}

/** What applying an object would do. */
export interface Comparison {
  exists: boolean;
  /** JSON pointers to the fields that would change. */
  changed: string[];
  health?: Health | undefined;
}

/** What a cluster is and serves. */
export interface Discovery {
  /** Such as `v1.34.3`. */
  version: string;
  kinds: { apiVersion: string; kind: string; plural: string; namespaced: boolean }[];
}

/** A file or folder, by its path from the folder that was listed. */
export interface Entry {
  path: string;
  kind: "file" | "directory" | "outside-link" | "broken-link" | "submodule";
}

/** An opened commit, chart or artifact, or the packed files. */
export interface Tree {
  /** What a folder holds, sorted by path. The root by default. */
  entries(folder?: string, options?: { recursive?: boolean }): Entry[];
  /** A file's content. */
  read(path: string): Uint8Array;
}

/** A request to a URL of the Reconciler's `http` grant. */
export interface HttpRequest {
  /** `GET` by default. */
  method?: string;
  url: string;
  headers?: Record<string, string>;
  body?: Uint8Array | string;
}

/** A whole response, after redirects. */
export interface HttpResponse {
  status: number;
  /** By lower-case name. Repeated ones are joined with commas. */
  headers: Record<string, string>;
  body: Uint8Array;
}

/** Trees and files by absolute path. Of those that overlap, the longer path wins. */
export type Mounts = Record<string, Tree | Uint8Array | string>;

/** The imports: the real ones in the sandbox, and made-up ones in a test. */
export interface Host {
  /** One object, if there is one. Whatever is read, found or not, is watched. */
  get(apiVersion: string, kind: string, name: string, options?: ReadOptions): Manifest | undefined;
  /**
   * As `get`, for an object that the plugin can do without. It is `denied` only if no `read` grant covers it, and the
   * host then holds no deletion back.
   */
  getIfGranted(apiVersion: string, kind: string, name: string, options?: ReadOptions): Manifest | undefined;
  /** The objects that match a label selector such as `app=web`. */
  list(apiVersion: string, kind: string, selector?: string, options?: ReadOptions): Manifest[];
  /**
   * The cluster's version and kinds. With `partial`, each API whose kinds are unknown is an entry with an empty `kind`,
   * and the plugin must itself keep the children that may rest on those.
   */
  discover(options?: { cluster?: Cluster; partial?: boolean }): Discovery;
  /** Would applying this change anything? Needs `manage`, and `read` unless it is a child. */
  compare(wanted: Manifest | WantedObject): Comparison;
  /** The end of a Pod's log, under a `read` grant for `pods/log`. It is not watched. */
  podLog(
    pod: string,
    options?: { container?: string; tailLines?: number; namespace?: string; cluster?: Cluster },
  ): string;
  /** Turns a branch, tag, ref or semver range into a commit, chart version or digest, and polls it. */
  resolve(source: Source, revision: string): string;
  /** Opens what `resolve` gave. */
  open(source: Source, resolved: string): Tree;
  /** The files that are packed with the plugin. They need no grant. */
  readonly packed: Tree;
  /** Runs one of the Reconciler's `tools`. Throws `ToolError` if the tool gives no output. */
  runTool(name: string, mounts: Mounts, toolArguments: Json): Uint8Array;
  /** Sends a request, which must be safe to repeat. No status throws. */
  http(request: HttpRequest): HttpResponse;
  /** Writes a line to the host's log. */
  log(
    level: "debug" | "info" | "warn" | "error",
    message: string,
    fields?: Record<string, string | number | bigint | boolean>,
  ): void;
  /** When the call began. */
  now(): Date;
  /** Secure random bytes, at most 1 MiB of them. */
  randomBytes(count: number): Uint8Array;
}

export interface Given<Config> {
  /** The Reconciler's `config`. */
  readonly config: Config;
  /** Every child that exists, wherever it is. */
  readonly children: readonly Child[];
  /** What the last pass did to each object. Absent in the first call after the host starts. */
  readonly lastPass: readonly Outcome[] | undefined;
  /** What a user is waiting for. */
  readonly action: Action | undefined;
  /** Why some children are missing from `children`. The host will then write no object. */
  readonly unobserved: string | undefined;
  /** The parent was deleted with `--cascade=orphan`, so its children are to stay. */
  readonly orphaning?: boolean | undefined;
  /** The call is for a diff or for observe mode, so nothing will be written. */
  readonly previewing?: boolean | undefined;
  /** The `memo` of the last call. A restart or a change of plugin forgets it. */
  readonly memo?: string | undefined;
}

/** One call. A method that reaches outside throws `HostError` when it gets no answer. */
export interface Context<Config = unknown> extends Host, Given<Config> {
  /** The live object of the first child of this kind and name. */
  child(apiVersion: string, kind: string, name: string): Manifest | undefined;
  /** Secure random letters and digits, such as a password. */
  randomText(length: number): string;
}

// 32 symbols divide 256, so none is more likely than another.
const SYMBOLS = "abcdefghijkmnpqrstuvwxyz23456789";

export function makeContext<Config>(host: Host, given: Given<Config>): Context<Config> {
  return {
    ...host,
    ...given,
    child: (apiVersion, kind, name) =>
      given.children.find(
        ({ object }) => object.apiVersion === apiVersion && object.kind === kind && object.metadata.name === name,
      )?.object,
    randomText: (length) => Array.from(host.randomBytes(length), (byte) => SYMBOLS[byte % SYMBOLS.length]).join(""),
  };
}
