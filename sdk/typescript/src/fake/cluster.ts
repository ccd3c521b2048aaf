/** The made-up clusters of a native test. */

import type { Host, ReadOptions } from "../context.ts";
import { HostError } from "../failure.ts";
import { isObject, written } from "../json.ts";
import type { Cluster } from "../references.ts";
import { asWanted, type Health, type Json, type Manifest } from "../response.ts";
import { parseSelector } from "./selector.ts";

export interface Stored {
  object: Manifest;
  /** As `clusterName` gives it, or absent for every cluster. */
  cluster?: string;
  health?: Health | undefined;
}

/** Empty for the parent's. */
export function clusterName(cluster: Cluster | undefined): string {
  return cluster ? cluster.server || cluster.secret.name : "";
}

/** What the server has added, to an object or to a list, is no difference. */
function differences(wanted: unknown, live: unknown, pointer: string, kept: string[]): string[] {
  if (wanted === null || wanted === live || kept.includes(pointer)) return [];
  const below = (step: string | number, other: unknown) => {
    const escaped = String(step).replaceAll("~", "~0").replaceAll("/", "~1");
    return differences((wanted as Json)[step], other, `${pointer}/${escaped}`, kept);
  };
  if (live === undefined || live === null) {
    // The server leaves zero values out.
    const isZero = isObject(wanted)
      ? Object.keys(wanted).every((key) => below(key, null).length === 0)
      : !wanted || (Array.isArray(wanted) && wanted.length === 0);
    return isZero ? [] : [pointer];
  }
  if (isObject(wanted) && isObject(live)) {
    const keys = Object.keys(wanted).sort();
    return keys.flatMap((key) => below(key, live[key]));
  }
  if (Array.isArray(wanted) && Array.isArray(live)) {
    let found = 0;
    for (const item of live) if (found < wanted.length && below(found, item).length === 0) found++;
    if (found === wanted.length) return [];
    if (wanted.length === live.length) return live.flatMap((item, index) => below(index, item));
  }
  return [pointer];
}

function shown({ object }: Stored, { managedFields }: ReadOptions): Manifest {
  const copy = written(object);
  if (!managedFields) delete copy.metadata.managedFields;
  return copy;
}

export function fakeCluster(
  objects: Stored[],
  podLogs: Record<string, string>,
  ownNamespace: string | undefined,
): Pick<Host, "get" | "list" | "compare" | "podLog"> {
  function namespaceOf(asked: string | undefined): string | undefined {
    if (asked && !/^(\*|[-A-Za-z0-9]{1,63})$/.test(asked)) {
      throw new HostError("invalid", `\`${asked}\` is not the name of a namespace`);
    }
    return asked || ownNamespace;
  }

  /** An object with no namespace is found in all of them. */
  function within(apiVersion: string, kind: string, options: ReadOptions): Stored[] {
    const wanted = namespaceOf(options.namespace);
    const found = new Map<string, Stored>();
    for (const each of objects.filter(({ object }) => object.apiVersion === apiVersion && object.kind === kind)) {
      const { namespace, name } = each.object.metadata;
      if (namespace && !wanted) {
        throw new HostError("invalid", `reading a ${kind} needs a namespace, since the parent has none`);
      }
      const isOnCluster = each.cluster === undefined || each.cluster === clusterName(options.cluster);
      const place = `${namespace ?? ""} ${name}`;
      if (isOnCluster && (wanted === "*" || !namespace || namespace === wanted) && !found.has(place)) {
        found.set(place, each);
      }
    }
    return [...found].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, each]) => each);
  }

  function find(apiVersion: string, kind: string, name: string, options: ReadOptions): Stored | undefined {
    if (!/^(?!\.\.?$)[^/%\p{Cc}]{1,253}$/u.test(name) || options.namespace === "*") {
      throw new HostError("invalid", `\`${name}\` in one namespace does not name a ${kind}`);
    }
    return within(apiVersion, kind, options).find(({ object }) => object.metadata.name === name);
  }

  return {
    get(apiVersion, kind, name, options = {}) {
      const found = find(apiVersion, kind, name, options);
      return found && shown(found, options);
    },
    list(apiVersion, kind, selector = "", options = {}) {
      const requirements = parseSelector(selector);
      return within(apiVersion, kind, options)
        .filter(({ object }) => requirements.every((holds) => holds(object.metadata.labels ?? {})))
        .map((each) => shown(each, options));
    },
    compare(wanted) {
      const { manifest, keepLive = [], ...options } = written(asWanted(wanted));
      const { name, namespace } = manifest.metadata;
      const live = find(manifest.apiVersion, manifest.kind, name, { ...options, namespace });
      if (!live) return { exists: false, changed: [] };
      const changed = differences(manifest, written(live.object), "", keepLive);
      return { exists: true, changed, ...(live.health && { health: live.health }) };
    },
    podLog(pod, { tailLines = 1000, namespace } = {}) {
      namespaceOf(namespace);
      const log = Object.hasOwn(podLogs, pod) ? podLogs[pod] : undefined;
      if (log === undefined) throw new HostError("not-found", `Pod ${pod} does not exist`);
      const lines = log.split(/(?<=\n)/);
      return lines.slice(Math.max(lines.length - tailLines, 0)).join("");
    },
  };
}
