/** A plugin's functions, and what it says of itself. */

import { type Context, type Given, type Host, makeContext } from "./context.ts";
import { type Crd, crdManifest, type Kind, rootSchema } from "./crd.ts";
import { Failure } from "./failure.ts";
import { written } from "./json.ts";
import {
  completed,
  type Finalization,
  type FullResponse,
  type Json,
  type Manifest,
  type Response,
} from "./response.ts";
import { type Schema, schema } from "./schema.ts";

type StatusWriter = "host" | "plugin" | "nobody";

/** The object being reconciled. */
export interface Parent<Spec = Json, Status = Json> {
  readonly name: string;
  /** Empty if it is cluster-scoped. */
  readonly namespace: string;
  readonly labels: Record<string, string>;
  readonly annotations: Record<string, string>;
  /** A spec that does not fit its schema is a permanent failure that names the field. */
  readonly spec: Spec;
  /** Absent if there is no status yet, or it does not fit its schema. */
  readonly status: Status | undefined;
  /** The whole object. */
  readonly json: Json;
}

/** A resource to manage or read, by API group and plural, in the parent's namespace. */
export interface Rule {
  group: string;
  resource: string;
  /** Globs for further namespaces. */
  namespaces?: string[];
  /** Only objects of these names. */
  resourceNames?: string[];
  /** Also cluster-scoped objects. */
  clusterScoped?: boolean;
}

/** Something that a user can ask of a parent, with `wasmop action`. */
export interface DeclaredAction {
  name: string;
  description?: string;
  /** The host checks them before the plugin sees them. */
  arguments?: { name: string; description?: string; type?: "string" | "integer" | "boolean"; required?: boolean }[];
}

/** What the host learns when it loads a plugin. */
export interface Description {
  /** CustomResourceDefinitions, all in the parent's API group. */
  crds: Manifest[];
  /** What it asks for, shaped like a Reconciler's `permissions`. */
  permissions: Json;
  finalizes: boolean;
  statusWriter: StatusWriter;
  /** `DescriptionOptions` of `wit/options.schema.json`. `for` is the kind being served. */
  options: Json;
}

type Handler<Spec, Status, Config, Result> = (
  parent: Parent<Spec, Status>,
  context: Context<Config>,
) => Result | Promise<Result>;

/** A plugin for this kind. A Reconciler may map it under any API group and version. */
export interface Definition<Spec, Status, Config> extends Kind {
  /** Anything by default, as are `status` and `config`. */
  spec?: Schema<Spec>;
  status?: Schema<Status>;
  /** A `config` that does not fit, or has unknown fields, is refused when the plugin is loaded. */
  config?: Schema<Config>;
  /** False for a kind that exists already. */
  crd?: Crd | false;
  /** What it asks to return. */
  manages?: Rule[];
  /** What it asks to look up. */
  reads?: Rule[];
  /** By default `host`, or `nobody` if `crd` is false. */
  statusWriter?: StatusWriter;
  actions?: DeclaredAction[];
  /** Gives all that the parent should have. */
  reconcile: NoInfer<Handler<Spec, Status, Config, Response<Status>>>;
  /** Called in place of `reconcile` while a parent is being deleted, until it is done. */
  finalize?: NoInfer<Handler<Spec, Status, Config, Finalization<Status>>>;
  /** Changes the description in the light of the `config`: further CRDs, permissions. */
  amend?: (description: Description, config: NoInfer<Config>) => void;
}

/** A key that the package does not export, so that what is behind it can change. */
export const DEFINITION = Symbol("definition");

/** What `definePlugin` gives. */
export interface Plugin<Spec = Json, Status = Json, Config = Json> {
  readonly [DEFINITION]: Definition<Spec, Status, Config>;
  /** What the plugin says when mapped to this kind, or to its own. */
  describe(target?: Kind, config?: Json): Description;
}

export interface Request extends Given<Json> {
  parent: Json;
}

/** Make the result the default export of `plugin.ts`. */
export function definePlugin<Spec = Json, Status = Json, Config = Json>(
  definition: Definition<Spec, Status, Config>,
): Plugin<Spec, Status, Config> {
  return {
    [DEFINITION]: definition,
    describe({ apiVersion, kind } = definition, config = {}) {
      const { crd = {}, spec, status, manages = [], reads = [], actions } = definition;
      const statusWriter = definition.statusWriter ?? (crd ? "host" : "nobody");
      const hostWrites = statusWriter === "host";
      const root = rootSchema(orAnything(spec).openApi, orAnything(status).openApi, hostWrites);
      const description = written({
        crds: crd ? [crdManifest(crd, { apiVersion, kind }, root, hostWrites)] : [],
        permissions: { manage: manages.map(grant), read: reads.map(grant) },
        finalizes: definition.finalize !== undefined,
        statusWriter,
        options: { for: { apiVersion, kind }, actions },
      });
      const typed = orAnything(definition.config).read(config, "config", true);
      definition.amend?.(description, typed);
      return description;
    },
  };
}

export async function callReconcile<Spec, Status, Config>(
  { [DEFINITION]: definition }: Plugin<Spec, Status, Config>,
  request: Request,
  host: Host,
): Promise<FullResponse<Status>> {
  const response = await definition.reconcile(...prepare(definition, request, host));
  // A forgotten list must not pass for an empty one, which prunes every child.
  if (!Array.isArray(response?.objects)) throw new TypeError("reconcile must return { objects: [...] }");
  return completed(response);
}

export async function callFinalize<Spec, Status, Config>(
  { [DEFINITION]: definition }: Plugin<Spec, Status, Config>,
  request: Request,
  host: Host,
): Promise<FullResponse<Status> & { done: boolean }> {
  if (!definition.finalize) return { done: true, objects: [] };
  const step = await definition.finalize(...prepare(definition, request, host));
  if (typeof step?.done !== "boolean") throw new TypeError("finalize must return { done: true } or { done: false }");
  return { ...completed({ ...step, objects: step.objects ?? [] }), done: step.done };
}

function orAnything<T>(given: Schema<T> | undefined): Schema<T> {
  return given ?? (schema.json() as Schema<T>);
}

function grant({ group, resource, namespaces, resourceNames, clusterScoped }: Rule): Json {
  return { apiGroups: [group], resources: [resource], namespaces, resourceNames, clusterScoped };
}

function prepare<Spec, Status, Config>(
  definition: Definition<Spec, Status, Config>,
  { parent: json, ...given }: Request,
  host: Host,
): [Parent<Spec, Status>, Context<Config>] {
  const { name = "", namespace = "", labels = {}, annotations = {} } = json.metadata ?? {};
  const spec = readSpec(orAnything(definition.spec), json.spec ?? {});
  const status = readStatus(orAnything(definition.status), json.status);
  const config = orAnything(definition.config).read(given.config, "config", true);
  return [{ name, namespace, labels, annotations, spec, status, json }, makeContext(host, { ...given, config })];
}

function readSpec<Spec>(shape: Schema<Spec>, value: unknown): Spec {
  try {
    return shape.read(value, "spec", false);
  } catch (error) {
    if (error instanceof Failure) error.reason = "InvalidSpec";
    throw error;
  }
}

function readStatus<Status>(shape: Schema<Status>, value: unknown): Status | undefined {
  try {
    return shape.read(value, "status", false);
  } catch {
    return undefined;
  }
}
