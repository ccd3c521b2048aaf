/**
 * Write wasmop plugins in TypeScript.
 *
 * A plugin is a function from a parent to all the objects that the parent should have. Give it to
 * `definePlugin`, and make that the default export of `plugin.ts`. Every call runs in a fresh
 * instance, so keep state in the parent's status or in its children.
 */

export type { Operation, Review, User, Verdict, Webhook } from "./admission.ts";
export type {
  Action,
  Child,
  Comparison,
  Context,
  Discovery,
  Entry,
  HttpRequest,
  HttpResponse,
  Mounts,
  Outcome,
  ReadOptions,
  Tree,
} from "./context.ts";
export type { Crd, Kind } from "./crd.ts";
export { Failure, HostError, ToolError } from "./failure.ts";
export { parseJson, stringifyJson } from "./json.ts";
export type { Parent } from "./parent.ts";
export type { DeclaredAction, Definition, Description, Plugin, Rule } from "./plugin.ts";
export { definePlugin } from "./plugin.ts";
export type {
  Cluster,
  GitHubApp,
  SecretValue,
  Source,
  SourceCredentials,
  SourceProxy,
} from "./references.ts";
export type { Event, Finalization, Health, Json, Manifest, Response, WantedObject } from "./response.ts";
export { waiting } from "./response.ts";
export type { Infer, Schema } from "./schema.ts";
export { schema } from "./schema.ts";
export type { Conversion, Version } from "./version.ts";
export { conversion } from "./version.ts";
