/** Further versions of a plugin's own kind. */

import { type Crd, rootSchema, servedVersion } from "./crd.ts";
import { Failure } from "./failure.ts";
import { isObject, written } from "./json.ts";
import { orAnything, type Shapes } from "./parent.ts";
import type { Json } from "./response.ts";
import type { Schema } from "./schema.ts";

const PARTS = ["spec", "status"] as const;
const EMPTY: Json = { array: [], string: "", boolean: false };

/** A spec or a status as another version has it. Make one with `conversion`. */
export interface Conversion<Own> {
  /** @internal */
  readonly other: Schema<unknown>;
  /** @internal */
  readonly own: Schema<Own>;
  /** @internal */
  readonly toOwn: (other: never) => Own;
  /** @internal */
  readonly fromOwn: (own: Own) => unknown;
}

/**
 * The ways between the schema of a spec or a status in another version, and the plugin's own.
 *
 * A required field that is missing arrives empty or zero, because a server-side apply converts parts of objects. The
 * functions should not throw: an object that cannot be converted cannot be read.
 */
export function conversion<Other, Own>(
  other: Schema<Other>,
  own: Schema<Own>,
  ways: NoInfer<{ toOwn: (other: Other) => Own; fromOwn: (own: Own) => Other }>,
): Conversion<Own> {
  return { other, own, ...ways };
}

/** Another version of the plugin's kind. Only conversions see it. */
export interface Version<Spec = Json, Status = Json> extends Pick<Crd, "columns" | "scale"> {
  /** Such as `v1alpha1`. */
  name: string;
  /** Absent if it is the plugin's own. */
  spec?: Conversion<Spec>;
  /** `conditions` and `observedGeneration` are carried over. */
  status?: Conversion<Status>;
  /** Objects are stored in this version, in place of the plugin's own. */
  stored?: boolean;
  /** A warning for whoever uses it. */
  deprecated?: string;
}

/** Adds it to a CRD's `versions`. */
export function addVersion<Spec, Status>(
  served: Json[],
  version: Version<Spec, Status>,
  own: Shapes<Spec, Status>,
  hostWrites: boolean,
): void {
  const { name, stored = false, deprecated } = version;
  if (served.some((each) => each.name === name)) {
    const remedy = "the Reconciler's `for` must name the version that the plugin reconciles, not one that it converts";
    throw new Failure(`the version ${name} is declared twice: ${remedy}`, { permanent: true });
  }
  const openApi = (key: (typeof PARTS)[number]) => orAnything<unknown>(version[key]?.other ?? own[key]).openApi;
  if (stored) for (const other of served) other.storage = false;
  served.push({
    ...servedVersion(version, name, rootSchema(openApi("spec"), openApi("status"), hostWrites), hostWrites),
    storage: stored,
    ...(deprecated && { deprecated: true, deprecationWarning: deprecated }),
  });
}

/** A Reconciler may map the plugin to any version, so its own is whichever is not in `versions`. */
export function convert<Spec, Status>(versions: Version<Spec, Status>[], object: Json, apiVersion: string): Json {
  if (object.apiVersion === apiVersion) return object;
  const [from, to] = [object.apiVersion, apiVersion].map((each) =>
    versions.find(({ name }) => each.endsWith(`/${name}`)),
  );
  const result: Json = { ...object, apiVersion };
  for (const key of PARTS.filter((each) => object[each] != null)) {
    const step = (shape: Schema<unknown>, way: (value: never) => unknown) => {
      const converted = way(shape.read(completed(result[key], shape.openApi), key, false) as never);
      if (!isObject(converted)) throw new TypeError(`a conversion must return the converted ${key}`);
      const { conditions, observedGeneration } = key === "status" ? object.status : ({} as Json);
      result[key] = written({ conditions, observedGeneration, ...converted });
    };
    const [up, down] = [from?.[key], to?.[key]];
    if (up) step(up.other, up.toOwn);
    if (down) step(down.own, down.fromOwn);
  }
  return result;
}

/** `value` with the least that the schema allows in each required field that it lacks. */
function completed(value: unknown, openApi: Json = {}): unknown {
  if (Array.isArray(value)) return value.map((item) => completed(item, openApi.items));
  if (!isObject(value)) return value;
  const { properties = {}, required = [], additionalProperties } = openApi;
  return Object.fromEntries([
    ...Object.entries(value).map(([key, each]) => [key, completed(each, properties[key] ?? additionalProperties)]),
    ...required.filter((key: string) => value[key] == null).map((key: string) => [key, least(properties[key])]),
  ]);
}

function least(openApi: Json): unknown {
  if (openApi.type === "object") return completed({}, openApi);
  return openApi.enum?.[0] ?? EMPTY[openApi.type] ?? openApi.minimum ?? 0;
}
