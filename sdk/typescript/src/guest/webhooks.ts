/** The exports of `wasmop:webhooks`. */

import type { Operation, Review, Step } from "../admission.ts";
import { stringifyJson } from "../json.ts";
import { callAdmission, callConvert, type Plugin } from "../plugin.ts";
import { beginCall } from "./chance.ts";
import { lowerFailure, parse } from "./exports.ts";
import { host } from "./imports.ts";
import { carry } from "./payload.ts";

interface WitReview {
  operation: Operation;
  object?: string;
  oldObject?: string;
  user: string;
  dryRun: boolean;
  config: string;
}

async function guarded<T>(run: () => T | Promise<T>): Promise<T> {
  beginCall();
  try {
    return await run();
  } catch (thrown) {
    throw carry(lowerFailure(thrown).message);
  }
}

async function admit(plugin: Plugin, step: Step, given: WitReview) {
  const review: Review = {
    operation: given.operation,
    object: parse(given.object ?? given.oldObject ?? ""),
    old: given.object && given.oldObject ? parse(given.oldObject) : undefined,
    user: { username: "", groups: [], ...parse(given.user) },
    dryRun: given.dryRun,
  };
  const { object, refusal, warnings } = await callAdmission(plugin, step, review, parse(given.config), host);
  return { object: object && stringifyJson(object), refusal, warnings: warnings.map(String), options: "" };
}

export function exportWebhooks(plugin: Plugin) {
  return {
    admission: {
      mutate: (review: WitReview) => guarded(() => admit(plugin, "mutate", review)),
      validate: (review: WitReview) => guarded(() => admit(plugin, "validate", review)),
    },
    conversion: {
      convert: (object: string, apiVersion: string, config: string) =>
        guarded(() => stringifyJson(callConvert(plugin, parse(object), apiVersion, parse(config), host))),
    },
  };
}
