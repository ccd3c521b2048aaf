/** The CustomResourceDefinition of a plugin's own kind. */

import type { Json, Manifest } from "./response.ts";

/** What a CRD says besides its schema. */
export interface Crd {
  /** For when the English rules for a regular noun give the wrong one. */
  plural?: string;
  shortNames?: string[];
  clusterScoped?: boolean;
  /** Of `kubectl get`. A `jsonPath` is such as `.spec.size`. */
  columns?: { name: string; type: "string" | "integer" | "number" | "boolean" | "date"; jsonPath: string }[];
  /** Makes `kubectl scale` and autoscalers work. */
  scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
}

/** A kind of Kubernetes object, such as `apps/v1` `Deployment`. */
export interface Kind {
  apiVersion: string;
  kind: string;
}

const text = { type: "string" };
const observedGeneration = { type: "integer", format: "int64" };
const conditions = {
  type: "array",
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["type"],
  items: {
    type: "object",
    required: ["type", "status"],
    properties: {
      type: text,
      status: text,
      reason: text,
      message: text,
      lastTransitionTime: { ...text, format: "date-time" },
      observedGeneration,
    },
  },
};
const READY = { name: "Status", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' };
const AGE = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };

export function pluralOf(kind: string): string {
  const singular = kind.toLowerCase();
  if (/[^aeiou]y$/.test(singular)) return `${singular.slice(0, -1)}ies`;
  return /([sxz]|[cs]h)$/.test(singular) ? `${singular}es` : `${singular}s`;
}

export function rootSchema(spec: Json, fullStatus: Json, hostWrites: boolean): Json {
  // A failure writes a status that has only the host's fields.
  const { required: _, ...status } = fullStatus;
  if (hostWrites) status.properties = { ...status.properties, observedGeneration, conditions };
  // The defaults of its fields apply only if there is a spec.
  const properties = { spec: spec.required ? spec : { default: {}, ...spec }, status };
  return { type: "object", required: spec.required ? ["spec"] : [], properties };
}

export function servedVersion(
  crd: Pick<Crd, "columns" | "scale">,
  name: string,
  openAPIV3Schema: Json,
  hostWrites: boolean,
): Json {
  return {
    name,
    served: true,
    storage: true,
    subresources: { status: {}, scale: crd.scale },
    additionalPrinterColumns: [...(crd.columns ?? []), ...(hostWrites ? [READY] : []), AGE],
    schema: { openAPIV3Schema },
  };
}

export function crdManifest(
  crd: Crd,
  { apiVersion, kind }: Kind,
  openAPIV3Schema: Json,
  hostWrites: boolean,
): Manifest {
  const [version, group = ""] = apiVersion.split("/").reverse();
  const plural = crd.plural ?? pluralOf(kind);
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: { kind, plural, singular: kind.toLowerCase(), shortNames: crd.shortNames ?? [] },
      scope: crd.clusterScoped ? "Cluster" : "Namespaced",
      versions: [servedVersion(crd, version ?? "", openAPIV3Schema, hostWrites)],
    },
  };
}
