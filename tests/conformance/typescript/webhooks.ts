/** Admission and a second version, which the description has only if the config asks. */

import { conversion, type Definition, Failure, HostError, type Infer, type Json, schema } from "@wasmop/sdk";
import type { config } from "./hello.ts";
import { spec } from "./probes.ts";

type Hello = Definition<Infer<typeof spec>, Json, Infer<typeof config>>;

export const v1alpha1 = {
  name: "v1alpha1",
  deprecated: "use v1",
  spec: conversion(schema.object({ replicas: schema.integer(), text: schema.string().optional() }), spec, {
    toOwn: ({ replicas, text }) => ({ size: replicas, text }),
    fromOwn: ({ size, text }) => ({ replicas: size, text }),
  }),
};

export const webhooks: Pick<Hello, "mutate" | "validate" | "webhooks" | "amend"> = {
  mutate({ object }) {
    object.spec.text ??= "Grüße";
  },

  validate({ operation, object, old, user, dryRun }) {
    if ("broken" in object.annotations) throw new Failure("the validator is broken");
    return {
      refusal: object.spec.size > 10 ? "spec.size is over 10" : undefined,
      warnings: [JSON.stringify([operation, user.username, dryRun, old?.spec.size])],
    };
  },

  webhooks: [
    { operations: ["DELETE"], validate: ({ object }) => ({ refusal: object.metadata.annotations?.keep }) },
    {
      for: { apiVersion: "v1", kind: "ServiceAccount" },
      mutate({ object }, context) {
        const labels = context.get("v1", "ConfigMap", "labels");
        if (labels) object.metadata.labels = labels.data;
      },
    },
  ],

  amend(description, { webhooks }, packed) {
    try {
      description.options.tools = [new TextDecoder().decode(packed.read("tool"))];
      description.warnings = ["a tool is packed"];
    } catch (error) {
      if (!(error instanceof HostError)) throw error;
    }
    if (!webhooks) {
      Object.assign(description.options, { admission: undefined, converts: undefined });
      Object.assign(description.permissions, { admit: undefined, patch: undefined });
      description.crds[0]?.spec.versions.pop();
    }
  },
};
