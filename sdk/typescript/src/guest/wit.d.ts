/** The imports of wit/guest.wit, as componentize-js binds them. A failed one throws its error as `payload`. */

declare module "wasmop:plugin/cluster@1.0.0" {
  type Kind = { apiVersion: string; kind: string };
  export function get(
    name: { kind: Kind; namespace: string | undefined; name: string },
    options: string,
  ): string | undefined;
  export function list(kind: Kind, namespace: string | undefined, selector: string, options: string): string[];
  export function discover(options: string): {
    version: string;
    kinds: { kind: Kind; plural: string; namespaced: boolean }[];
  };
  export function compare(object: {
    manifest: string;
    mode: string;
    options: string;
  }): import("../context.ts").Comparison;
  export function podLog(namespace: string | undefined, pod: string, options: string): string;
}

declare module "wasmop:plugin/sources@1.0.0" {
  type Source = { kind: string; url: string; options: string };
  export function resolve(source: Source, revision: string): string;
  export function open(source: Source, resolved: string): string;
  export function entries(tree: string, folder: string, recursive: boolean): import("../context.ts").Entry[];
  export function read(tree: string, path: string): Uint8Array;
}

declare module "wasmop:plugin/tools@1.0.0" {
  export type Content = { tag: "tree"; val: string } | { tag: "file"; val: Uint8Array };
  type ToolError = { tag: "failed"; val: string } | { tag: "needs"; val: string[] };
  export function run(
    name: string,
    mounts: { path: string; content: Content }[],
    json: string,
  ): { tag: "ok"; val: Uint8Array } | { tag: "err"; val: ToolError };
}

declare module "wasmop:plugin/log@1.0.0" {
  export function write(level: string, message: string, fields: [string, string][]): void;
}

declare module "wasmop:plugin/clock@1.0.0" {
  export function nowMillis(): bigint;
}

declare module "wasmop:plugin/random@1.0.0" {
  export function bytes(count: number): Uint8Array;
}

declare module "wasi:http/types@0.2.10" {
  type Result<T, E> = { tag: "ok"; val: T } | { tag: "err"; val: E };
  export type Variant = { tag: string; val?: unknown };
  export class Fields {
    static fromList(entries: [string, Uint8Array][]): Fields;
    entries(): [string, Uint8Array][];
  }
  export class OutgoingRequest {
    constructor(headers: Fields);
    body(): OutgoingBody;
    setMethod(method: Variant): void;
    setScheme(scheme: Variant): void;
    setAuthority(authority: string): void;
    setPathWithQuery(path: string): void;
  }
  export class OutgoingBody {
    static finish(body: OutgoingBody, trailers: undefined): void;
    write(): { blockingWriteAndFlush(contents: Uint8Array): void };
  }
  export interface IncomingResponse {
    status(): number;
    headers(): Fields;
    consume(): { stream(): { blockingRead(length: bigint): Uint8Array } };
  }
  export interface FutureIncomingResponse {
    subscribe(): { block(): void };
    get(): Result<Result<IncomingResponse, Variant>, undefined> | undefined;
  }
}

declare module "wasi:http/outgoing-handler@0.2.10" {
  import type { FutureIncomingResponse, OutgoingRequest } from "wasi:http/types@0.2.10";
  export function handle(request: OutgoingRequest, options: undefined): FutureIncomingResponse;
}
