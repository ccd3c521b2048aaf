/** The exports, which turn whatever a plugin throws into a failure. */

import type { Outcome } from "../context.ts";
import type { Kind } from "../crd.ts";
import { Failure } from "../failure.ts";
import { parseJson, stringifyJson } from "../json.ts";
import { callFinalize, callReconcile, DEFINITION, type Plugin, type Request } from "../plugin.ts";
import type { Event, FullResponse, Health, Json, Manifest } from "../response.ts";
import { explain, type Places } from "../stack.ts";
import { beginCall } from "./chance.ts";
import { host, lowerObject } from "./imports.ts";
import { carry } from "./payload.ts";

interface WitRequest {
  parent: string;
  config: string;
  children: { object: string; health?: Health; options: string }[];
  lastPass?: {
    name: { kind: Kind; namespace?: string; name: string };
    effect: Outcome["effect"];
    message: string;
    options: string;
  }[];
  options: string;
}

/** The build puts it at the end of the bundle. */
declare const wasmopPlaces: Places;

export const parse = (text: string) => (parseJson(text || "{}") ?? {}) as Json;
const optionalJson = (value: unknown) => (value == null ? undefined : stringifyJson(value));

function lift(request: WitRequest): Request {
  const { action, unobserved, orphaning, previewing, memo } = parse(request.options);
  return {
    parent: parse(request.parent),
    config: parse(request.config),
    children: request.children.map(({ object, health, options }) => {
      const { cluster, wave = 0, adopting } = parse(options);
      return { object: parse(object) as Manifest, health, cluster: cluster ?? undefined, wave, adopting };
    }),
    lastPass: request.lastPass?.map(({ name, effect, message, options }) => {
      return { ...name, ...name.kind, cluster: parse(options).cluster ?? undefined, effect, message };
    }),
    action: action ? { arguments: {}, ...action } : undefined,
    unobserved: unobserved ?? undefined,
    orphaning,
    previewing,
    memo: memo ?? undefined,
  };
}

// The bindings trap on a value of the wrong type, so these convert or throw first.
function lowerEvents(events: Event[] = []) {
  return events.map(({ warning, reason, message }) => ({
    warning: Boolean(warning),
    reason: String(reason),
    message: String(message),
  }));
}

function lowerResponse(response: FullResponse<Json>) {
  const { health, requeueAfterMillis: delay, prune, refuseAction, memo, sequential, proposal } = response;
  return {
    objects: response.objects.map(lowerObject),
    status: optionalJson(response.status),
    health: health ? { state: health.state, message: String(health.message ?? "") } : undefined,
    events: lowerEvents(response.events),
    requeueAfterMillis: delay == null ? undefined : BigInt(Math.max(0, Math.ceil(delay))),
    parentPatch: optionalJson(response.parentPatch),
    options: stringifyJson({ prune, refuseAction, memo, sequential, proposal }),
  };
}

export function lowerFailure(thrown: unknown): { message: string } & Json {
  const { message, permanent, status, events, reason, memo } =
    thrown instanceof Failure ? thrown : new Failure(explain(thrown, wasmopPlaces));
  try {
    return {
      message,
      permanent,
      status: optionalJson(status),
      events: lowerEvents(events),
      options: stringifyJson({ reason, memo }),
    };
  } catch (unwritable) {
    return lowerFailure(unwritable);
  }
}

async function guarded<T>(run: () => Promise<T>): Promise<T> {
  beginCall();
  try {
    return await run();
  } catch (thrown) {
    throw carry(lowerFailure(thrown));
  }
}

export function exportPlugin(plugin: Plugin, name: string, version: string) {
  if (!plugin?.[DEFINITION]) throw new TypeError("plugin.ts must have `export default definePlugin({ ... })`");
  return {
    describe(target: Kind | undefined, config: string) {
      beginCall();
      try {
        const {
          crds,
          permissions,
          options,
          warnings = [],
          ...rest
        } = plugin.describe(target, parse(config), host.packed);
        for (const warning of warnings) host.log("warn", warning);
        return {
          ...rest,
          name,
          version,
          crds: crds.map(stringifyJson),
          permissions: stringifyJson(permissions),
          options: stringifyJson(options),
        };
      } catch (thrown) {
        throw carry(lowerFailure(thrown).message);
      }
    },
    reconcile: (request: WitRequest) =>
      guarded(async () => lowerResponse(await callReconcile(plugin, lift(request), host))),
    finalize: (request: WitRequest) =>
      guarded(async () => {
        const step = await callFinalize(plugin, lift(request), host);
        return { response: lowerResponse(step), done: step.done };
      }),
  };
}
