/** An object of the plugin's own kind. */

import { Failure } from "./failure.ts";
import type { Json } from "./response.ts";
import { type Schema, schema } from "./schema.ts";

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

export interface Shapes<Spec, Status> {
  spec?: Schema<Spec>;
  status?: Schema<Status>;
}

export function orAnything<T>(given: Schema<T> | undefined): Schema<T> {
  return given ?? (schema.json() as Schema<T>);
}

export function readParent<Spec, Status>(shapes: Shapes<Spec, Status>, json: Json): Parent<Spec, Status> {
  const { name = "", namespace = "", labels, annotations } = json.metadata ?? {};
  const spec = readSpec(orAnything(shapes.spec), json.spec ?? {});
  const status = readStatus(orAnything(shapes.status), json.status);
  return { name, namespace, labels: labels ?? {}, annotations: annotations ?? {}, spec, status, json };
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
