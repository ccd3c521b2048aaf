/** Runs a plugin natively, against a made-up world. */

import type { Answer, Review, Step, User } from "./admission.ts";
import type { Action, Child, Outcome } from "./context.ts";
import { clusterName, type Stored } from "./fake/cluster.ts";
import { type FakeWorld, fakeHost, fakeTree } from "./fake.ts";
import { written } from "./json.ts";
import {
  callAdmission,
  callConvert,
  callFinalize,
  callReconcile,
  type Description,
  type Plugin,
  type Request,
} from "./plugin.ts";
import type { FullResponse, Json, Manifest } from "./response.ts";

/** What a call finds besides its parent. Reads are answered as the host answers them, but with no grants. */
export interface World extends FakeWorld {
  config?: Json;
  /** They can also be read, each on its own cluster. */
  children?: (Manifest | Child)[];
  lastPass?: Outcome[];
  action?: Partial<Action> & { name: string };
  unobserved?: string;
  orphaning?: boolean;
  previewing?: boolean;
  memo?: string;
  /** Makes the request of `mutate` or `validate` an update. Otherwise it is a creation. */
  old?: Json;
  /** Makes the request a deletion. */
  deleting?: boolean;
  user?: Partial<User>;
  dryRun?: boolean;
}

/** One call of a plugin. What the plugin throws, `Failure` or not, reaches the test. */
export interface Call<Status> {
  reconcile(): Promise<FullResponse<Status>>;
  finalize(): Promise<FullResponse<Status> & { done: boolean }>;
  /** Calls the mutating functions, with the parent as the request's object. */
  mutate(): Promise<Answer>;
  /** Calls the validating functions, with the parent as the request's object. */
  validate(): Promise<Answer>;
  /** Converts the parent to this `apiVersion`. */
  convert(apiVersion: string): Json;
  /** What the plugin says of itself, with this `config` and these packed files. */
  describe(): Description;
}

/** Prepares a call for this parent. With an `apiVersion` and a `kind`, the parent can also be read. */
export function call<Spec, Status, Config>(
  plugin: Plugin<Spec, Status, Config>,
  parent: Json,
  world: World = {},
): Call<Status> {
  const prepare = (stored = [parent]) => {
    const children: Child[] = (world.children ?? []).map((each) => ("kind" in each ? { object: each, wave: 0 } : each));
    const request: Request = {
      ...written({ parent, config: world.config ?? {}, children }),
      lastPass: world.lastPass,
      action: world.action && { id: "test", arguments: {}, ...world.action },
      unobserved: world.unobserved,
      orphaning: world.orphaning,
      previewing: world.previewing,
      memo: world.memo,
    };
    const objects: Stored[] = [
      ...children.map(({ object, cluster, health }) => ({ object, cluster: clusterName(cluster), health })),
      ...(world.readable ?? []).map((object) => ({ object })),
      ...stored.map((object) => ({ object: object as Manifest, cluster: clusterName(undefined) })),
    ];
    const namespace = parent.metadata?.[parent.kind === "Namespace" ? "name" : "namespace"];
    return [request, fakeHost(world, objects, namespace)] as const;
  };
  const admit = async (step: Step) => {
    const { old, deleting, dryRun = false } = world;
    const review: Review<Json> = written({
      operation: deleting ? "DELETE" : old ? "UPDATE" : "CREATE",
      object: parent,
      old: deleting ? undefined : old,
      user: { username: "", groups: [], ...world.user },
      dryRun,
    });
    // The cluster does not have the request's object yet.
    const [{ config }, host] = prepare(deleting ? [parent] : old ? [old] : []);
    return callAdmission(plugin, step, review, config, host);
  };
  return {
    mutate: () => admit("mutate"),
    validate: () => admit("validate"),
    convert(apiVersion) {
      const [request, host] = prepare();
      return callConvert(plugin, request.parent, apiVersion, request.config, host);
    },
    describe: () => plugin.describe(undefined, world.config, fakeTree(world.packed ?? {})),
    reconcile: async () => checked(await callReconcile(plugin, ...prepare())),
    finalize: async () => checked(await callFinalize(plugin, ...prepare())),
  };
}

/** Throws for what JSON cannot hold, and leaves the objects as the host would see them. */
function checked<T extends FullResponse<unknown>>(response: T): T {
  return { ...response, objects: written(response).objects };
}
