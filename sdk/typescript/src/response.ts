/** What a plugin returns. */

import type { Cluster } from "./references.ts";

const HEALTH_STATES = ["healthy", "suspended", "progressing", "missing", "degraded", "unknown"] as const;
const MODES = ["apply", "create", "keep", "delete", "release"] as const;

/** A JSON object. An integer that a number cannot hold is a bigint. */
// biome-ignore lint/suspicious/noExplicitAny: objects of any kind are read by path.
export type Json = Record<string, any>;

/** A Kubernetes object. With no namespace it goes to the parent's. */
export interface Manifest extends Json {
  apiVersion: string;
  kind: string;
  metadata: Json & { name: string };
}

/** How an object is doing, and why. */
export interface Health {
  state: (typeof HEALTH_STATES)[number];
  message: string;
}

/** A Kubernetes Event on the parent, unless the previous call returned the same. */
export interface Event {
  /** UpperCamelCase. */
  reason: string;
  message: string;
  warning?: boolean;
}

/** An object that the parent should have, and how the host is to treat it. */
export interface WantedObject {
  /** To keep, delete or release an object, this need only name it. */
  manifest: Manifest;
  /** `apply` by default. */
  mode?: (typeof MODES)[number];
  cluster?: Cluster;
  /** Changes wait until all lower waves are applied and healthy. Deletion goes in reverse. */
  wave?: number;
  /** Take over an object of this name that is nobody's child. */
  adopt?: boolean;
  /** With `adopt`: the field managers of the tool that is replaced. Their fields go unless the manifest has them. */
  replaces?: string[];
  /** Delete it and make it again when an immutable field changes. */
  recreate?: boolean;
  /** Hold it with a finalizer until one call has seen it being deleted. */
  hold?: boolean;
  /** By default Namespaces, CRDs, claims, volumes, their snapshots and Secrets in `create` mode are left. */
  whenDropped?: "delete" | "leave";
  whenParentDeleted?: "delete" | "leave";
  /** JSON pointers to fields whose live values stay, once the object exists. */
  keepLive?: string[];
  /** JSON pointers to fields to take off the live object, whoever set them. */
  remove?: string[];
  /** Compared in place of the content, for manifests that differ on every call. */
  fingerprint?: string;
  /** What becomes of its own dependents when the host deletes it. */
  propagation?: "background" | "foreground" | "orphan";
  /** Which kubectl command's result an update gives. `serverSide` by default. */
  applyAs?: "serverSide" | "clientSide" | "replace";
  /** Set only these fields of an object that someone else owns. It is never created or deleted. */
  patch?: boolean;
  /** With `patch`: what the fields are set through. */
  subresource?: "status" | "scale";
  /** Its refusal is reported, and holds up no wave and no pruning. */
  optional?: boolean;
  /** It is healthy when this CEL expression is true of the live object, `self`. */
  readyWhen?: string;
  /** With `delete` and `adopt`: delete it even if it has a controller, as a Deployment's Pod does. */
  ignoreController?: boolean;
}

/** What the parent should have. A child that is not in it is pruned. */
export interface Response<Status = Json> {
  /** Applied in this order within a wave. A bare manifest is applied with no options. */
  objects: (Manifest | WantedObject)[];
  /** Without it the status stays as it is. */
  status?: Status;
  /** A verdict on the parent, in place of the health of its children. */
  health?: Health;
  events?: Event[];
  /** When to call again even if nothing changes. */
  requeueAfterMillis?: number;
  /** A JSON merge patch of the parent's spec, labels, annotations or finalizers. */
  parentPatch?: Json;
  /** False keeps the children that are not listed. */
  prune?: boolean;
  /** Why the pending action was not taken. */
  refuseAction?: string;
  /** Text for the next call, which the host keeps in memory and shows to nobody else. */
  memo?: string;
  /** An object is written only if all those before it were. */
  sequential?: boolean;
  /** What the plugin would do if it were asked, for viewers, in the form that the interface gives. */
  proposal?: Json;
}

/** A step in a parent's deletion. Children that are not listed stay until it is done. */
export interface Finalization<Status = Json> extends Partial<Response<Status>> {
  /** Whether the parent may go once the rest is carried out. */
  done: boolean;
}

/** A response in which every object has its long form. */
export interface FullResponse<Status> extends Response<Status> {
  objects: WantedObject[];
}

/** Says why the parent must wait, and keeps every child as it is. */
export function waiting(why: string): Response<never> {
  return { objects: [], health: { state: "progressing", message: why }, prune: false };
}

export function asWanted(given: Manifest | WantedObject): WantedObject {
  return "manifest" in given && !("kind" in given) ? given : { manifest: given as Manifest };
}

/** The build does not check types, and the bindings would trap on a word that they do not know. */
export function completed<Status>(response: Response<Status>): FullResponse<Status> {
  const objects = response.objects.map(asWanted);
  for (const { mode = "apply" } of objects) expectOneOf(MODES, mode, "mode");
  if (response.health) expectOneOf(HEALTH_STATES, response.health.state, "health.state");
  return { ...response, objects };
}

function expectOneOf(words: readonly string[], word: string, field: string): void {
  if (!words.includes(word)) throw new TypeError(`${field} is "${word}"; use one of ${words.join(", ")}`);
}
