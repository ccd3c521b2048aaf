/** Runs a plugin natively, against a made-up world. */

import type { Action, Child, Outcome } from "./context.ts";
import { clusterName, type Stored } from "./fake/cluster.ts";
import { type FakeWorld, fakeHost } from "./fake.ts";
import { written } from "./json.ts";
import { callFinalize, callReconcile, type Plugin, type Request } from "./plugin.ts";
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
}

/** One call of a plugin. What the plugin throws, `Failure` or not, reaches the test. */
export interface Call<Status> {
  reconcile(): Promise<FullResponse<Status>>;
  finalize(): Promise<FullResponse<Status> & { done: boolean }>;
}

/** Prepares a call for this parent. With an `apiVersion` and a `kind`, the parent can also be read. */
export function call<Spec, Status, Config>(
  plugin: Plugin<Spec, Status, Config>,
  parent: Json,
  world: World = {},
): Call<Status> {
  const prepare = () => {
    const children: Child[] = (world.children ?? []).map((each) => ("kind" in each ? { object: each, wave: 0 } : each));
    const request: Request = {
      ...written({ parent, config: world.config ?? {}, children }),
      lastPass: world.lastPass,
      action: world.action && { id: "test", arguments: {}, ...world.action },
      unobserved: world.unobserved,
      orphaning: world.orphaning,
      previewing: world.previewing,
    };
    const objects: Stored[] = [
      ...children.map(({ object, cluster, health }) => ({ object, cluster: clusterName(cluster), health })),
      ...(world.readable ?? []).map((object) => ({ object })),
      { object: parent as Manifest, cluster: clusterName(undefined) },
    ];
    const namespace = parent.metadata?.[parent.kind === "Namespace" ? "name" : "namespace"];
    return [request, fakeHost(world, objects, namespace)] as const;
  };
  return {
    reconcile: async () => checked(await callReconcile(plugin, ...prepare())),
    finalize: async () => checked(await callFinalize(plugin, ...prepare())),
  };
}

/** Throws for what JSON cannot hold, and leaves the objects as the host would see them. */
function checked<T extends FullResponse<unknown>>(response: T): T {
  return { ...response, objects: written(response).objects };
}
