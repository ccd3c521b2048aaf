/** A plugin's functions, and what it says of itself. */

import {
  type Admit,
  type Answer,
  type AnyWebhook,
  answer,
  declaration,
  type Review,
  type Step,
  type Webhook,
} from "./admission.ts";
import { type Context, type Given, type Host, makeContext, type Tree } from "./context.ts";
import { type Crd, crdManifest, type Kind, rootSchema } from "./crd.ts";
import { fakeTree } from "./fake.ts";
import { written } from "./json.ts";
import { orAnything, type Parent, readParent } from "./parent.ts";
import {
  completed,
  type Finalization,
  type FullResponse,
  type Json,
  type Manifest,
  type Response,
} from "./response.ts";
import type { Schema } from "./schema.ts";
import { addVersion, convert, type Version } from "./version.ts";

type StatusWriter = "host" | "plugin" | "nobody";

/** A resource to ask for, by API group and plural, in the parent's namespace. */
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
  /** Logged when the plugin is loaded. */
  warnings?: string[];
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
  /** What it asks to set fields of, in objects that others own. */
  patches?: Rule[];
  /** The other kinds that it asks to see in its `webhooks`. */
  admits?: Rule[];
  /** The names of the tools that it runs. */
  tools?: string[];
  /** By default `host`, or `nobody` if `crd` is false. */
  statusWriter?: StatusWriter;
  actions?: DeclaredAction[];
  /** Gives all that the parent should have. */
  reconcile: NoInfer<Handler<Spec, Status, Config, Response<Status>>>;
  /** Called in place of `reconcile` while a parent is being deleted, until it is done. */
  finalize?: NoInfer<Handler<Spec, Status, Config, Finalization<Status>>>;
  /** Fills in defaults, by changing `review.object`, when a parent is created or updated. */
  mutate?: NoInfer<Admit<Parent<Spec, Status>, Config>>;
  /** May refuse the creation or update of a parent. */
  validate?: NoInfer<Admit<Parent<Spec, Status>, Config>>;
  /** For other kinds, and for deletions. Those that match a request run in order. */
  webhooks?: NoInfer<Webhook<Config>[]>;
  /** Further versions of its kind. */
  versions?: NoInfer<Version<Spec, Status>[]>;
  /** Converts whole objects to an `apiVersion`, for a CRD whose versions come from `amend`. */
  convert?: NoInfer<(object: Json, apiVersion: string, context: Context<Config>) => Json>;
  /** Changes the description in the light of the `config` and the packed files: further CRDs, permissions. */
  amend?: (description: Description, config: NoInfer<Config>, packed: Tree) => void;
}

/** A key that the package does not export, so that what is behind it can change. */
export const DEFINITION = Symbol("definition");

/** What `definePlugin` gives. */
export interface Plugin<Spec = Json, Status = Json, Config = Json> {
  readonly [DEFINITION]: Definition<Spec, Status, Config>;
  /** What the plugin says when mapped to this kind, or to its own. */
  describe(target?: Kind, config?: Json, packed?: Tree): Description;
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
    describe({ apiVersion, kind } = definition, config = {}, packed = fakeTree({})) {
      const { crd = {}, spec, status, manages = [], reads = [], patches, admits, actions, tools } = definition;
      const [webhooks, versions] = [webhooksOf(definition), definition.versions ?? []];
      const statusWriter = definition.statusWriter ?? (crd ? "host" : "nobody");
      const hostWrites = statusWriter === "host";
      const root = rootSchema(orAnything(spec).openApi, orAnything(status).openApi, hostWrites);
      const crds = crd ? [crdManifest(crd, { apiVersion, kind }, root, hostWrites)] : [];
      for (const version of crd ? versions : []) addVersion(crds[0]?.spec.versions, version, definition, hostWrites);
      const admission = webhooks.length > 0 ? declaration(webhooks, { apiVersion, kind }) : undefined;
      const converts = versions.length > 0 || definition.convert ? true : undefined;
      const description = written({
        crds,
        permissions: {
          manage: manages.map(grant),
          read: reads.map(grant),
          patch: patches?.map(grant),
          admit: admits?.map(grant),
        },
        finalizes: definition.finalize !== undefined,
        statusWriter,
        options: { for: { apiVersion, kind }, actions, tools, admission, converts },
      });
      const typed = orAnything(definition.config).read(config, "config", true);
      definition.amend?.(description, typed, packed);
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

/** A webhook has no children, and no pass before it. */
const NO_PASS = { children: [], lastPass: undefined, action: undefined, unobserved: undefined };

export function callAdmission<Spec, Status, Config>(
  { [DEFINITION]: definition }: Plugin<Spec, Status, Config>,
  step: Step,
  review: Review<Json>,
  config: Json,
  host: Host,
): Promise<Answer> {
  return answer(webhooksOf(definition), definition, step, review, contextOf(definition, { ...NO_PASS, config }, host));
}

export function callConvert<Spec, Status, Config>(
  { [DEFINITION]: definition }: Plugin<Spec, Status, Config>,
  object: Json,
  apiVersion: string,
  config: Json,
  host: Host,
): Json {
  if (!definition.convert) return convert(definition.versions ?? [], object, apiVersion);
  return written(definition.convert(object, apiVersion, contextOf(definition, { ...NO_PASS, config }, host)));
}

function grant({ group, resource, namespaces, resourceNames, clusterScoped }: Rule): Json {
  return { apiGroups: [group], resources: [resource], namespaces, resourceNames, clusterScoped };
}

function prepare<Spec, Status, Config>(
  definition: Definition<Spec, Status, Config>,
  { parent: json, ...given }: Request,
  host: Host,
): [Parent<Spec, Status>, Context<Config>] {
  return [readParent(definition, json), contextOf(definition, given, host)];
}

function contextOf<Config>(definition: { config?: Schema<Config> }, given: Given<Json>, host: Host): Context<Config> {
  return makeContext(host, { ...given, config: orAnything(definition.config).read(given.config, "config", true) });
}

function webhooksOf<Spec, Status, Config>(definition: Definition<Spec, Status, Config>): AnyWebhook<Config>[] {
  const { mutate, validate, webhooks = [] } = definition;
  const own = { mutate, validate, typed: true } as AnyWebhook<Config>;
  return [own, ...webhooks].filter((each) => each.mutate || each.validate);
}
