/** Defaulting and validating objects before they are stored. */

import type { Context } from "./context.ts";
import type { Kind } from "./crd.ts";
import { carryOver, isEqual } from "./edits.ts";
import { Failure } from "./failure.ts";
import { isObject, written } from "./json.ts";
import { readParent, type Shapes } from "./parent.ts";
import type { Json } from "./response.ts";

const OPERATIONS = ["CREATE", "UPDATE", "DELETE"] as const;
const USUAL: Operation[] = ["CREATE", "UPDATE"];

/** What a request would do to its object. */
export type Operation = (typeof OPERATIONS)[number];
export type Step = "mutate" | "validate";

/** Who made a request. */
export interface User {
  username: string;
  groups: string[];
  uid?: string;
  extra?: Record<string, string[]>;
}

/** A request that the API server has not carried out yet. */
export interface Review<T = Json> {
  readonly operation: Operation;
  /** As it would be stored, or the one being deleted. One that does not fit its schema is refused. */
  readonly object: T;
  /** In an update, as it is stored now. Absent if that does not fit, so that it can be mended. */
  readonly old: T | undefined;
  readonly user: User;
  /** Nothing will be stored, whatever the verdict. */
  readonly dryRun: boolean;
}

/** The answer to a review. What is thrown is no answer: it says that the plugin is broken. */
export interface Verdict {
  /** Denies the request. Name the field and the remedy. */
  refusal?: string | undefined;
  /** Shown to the user either way. */
  warnings?: string[] | undefined;
}

/** What the host is told. */
export interface Answer extends Verdict {
  warnings: string[];
  /** The whole object, if it was changed. */
  object?: Json;
}

// biome-ignore lint/suspicious/noConfusingVoidType: a function with no `return` allows the request.
type Optional<T> = T | void;

/** One that returns nothing allows the request. */
export type Admit<T, Config> = (
  review: Review<T>,
  context: Context<Config>,
) => Optional<Verdict> | Promise<Optional<Verdict>>;

/** Functions that see requests, with the objects as plain JSON. */
export interface Webhook<Config = Json> {
  /** The plugin's own kind by default. Any other needs the grant `admit`. */
  for?: Kind;
  /** `CREATE` and `UPDATE` by default. */
  operations?: Operation[];
  /** May change `review.object`. */
  mutate?: Admit<Json, Config>;
  /** Sees the object after every default has been filled in. */
  validate?: Admit<Json, Config>;
}

/** The plugin's own `mutate` and `validate` are one that is `typed`: they get a `Parent`. */
export type AnyWebhook<Config> = Webhook<Config> & { typed?: true };

const isKind = (a: Partial<Kind> | undefined, b: Partial<Kind>) => a?.apiVersion === b.apiVersion && a?.kind === b.kind;

/** The key `admission` of a description. */
export function declaration<Config>(webhooks: Webhook<Config>[], own: Kind): Json {
  const asked = webhooks.flatMap((each) => each.operations ?? USUAL);
  const unknown = asked.find((each) => !OPERATIONS.includes(each));
  if (unknown !== undefined) throw new TypeError(`there is no operation "${unknown}"; use ${OPERATIONS.join(", ")}`);
  const kinds = webhooks.map((each) => each.for ?? own);
  return {
    mutate: webhooks.some((each) => each.mutate),
    validate: webhooks.some((each) => each.validate),
    operations: OPERATIONS.filter((each) => asked.includes(each)),
    kinds: webhooks.some((each) => each.for)
      ? kinds.filter((kind, at) => kinds.findIndex((other) => isKind(other, kind)) === at)
      : undefined,
  };
}

/** Runs the webhooks that match, in order, until one refuses. */
export async function answer<Spec, Status, Config>(
  webhooks: AnyWebhook<Config>[],
  own: Kind & Shapes<Spec, Status>,
  step: Step,
  review: Review,
  context: Context<Config>,
): Promise<Answer> {
  // A Reconciler may map the plugin to any kind, so its own is whichever no webhook names.
  const isOwn = isKind(own, review.object) || !webhooks.some((each) => each.for && isKind(each.for, review.object));
  const warnings: string[] = [];
  let current = review.object;
  for (const webhook of webhooks) {
    const admit = webhook[step];
    const matches = webhook.for ? isKind(webhook.for, review.object) : isOwn;
    if (!admit || !matches || !(webhook.operations ?? USUAL).includes(review.operation)) continue;
    const read = (json: Json) => (webhook.typed ? fitting(own, json) : written(json));
    const [object, old] = [read(current), review.old && read(review.old)];
    if (object instanceof Failure) return { refusal: object.message, warnings };
    const editable = (): Json => {
      const { labels, annotations, spec }: Json = object;
      return written(webhook.typed ? { metadata: { labels, annotations }, spec } : object);
    };
    const before = editable();
    const verdict = checked(
      await admit({ ...review, object, old: old instanceof Failure ? undefined : old }, context),
      step,
    );
    warnings.push(...(verdict.warnings ?? []));
    if (verdict.refusal != null) return { refusal: verdict.refusal, warnings };
    if (step === "mutate" && review.operation !== "DELETE") {
      current = carryOver(webhook.typed ? written(object.json) : current, before, editable()) as Json;
    }
  }
  return isEqual(current, review.object) ? { warnings } : { warnings, object: current };
}

function fitting<Spec, Status>(shapes: Shapes<Spec, Status>, json: Json): Json | Failure {
  try {
    // `json` is a copy, so that an edit of the spec is not also one of it.
    return { ...readParent(shapes, written(json)), json: written(json) };
  } catch (error) {
    if (error instanceof Failure) return error;
    throw error;
  }
}

/** The build does not check types, and `false` or a misspelt key must not pass for consent. */
function checked(given: unknown, step: Step): Verdict {
  if (given === undefined) return {};
  if (isObject(given)) {
    const { refusal, warnings = [], ...others } = given;
    const isSound = typeof (refusal ?? "") === "string" && Array.isArray(warnings);
    if (isSound && Object.keys(others).length === 0) return { refusal, warnings };
  }
  throw new TypeError(`${step} must return nothing, or { refusal: "...", warnings: [...] } with either left out`);
}
