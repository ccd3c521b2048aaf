// Revisions and the objects of an operation, wherever they are listed.

import { h } from "../dom.js";
import { icon } from "./icons.js";

const COMMIT = /^[0-9a-f]{40,}$/;
const DIGEST = /^sha256:[0-9a-f]{64}$/;

/** @type {Record<Phase, Health>} */
export const TONES = { Running: "Progressing", Succeeded: "Healthy", Failed: "Degraded" };

/** @param {string} revision */
export function shortRevision(revision) {
  if (COMMIT.test(revision)) return revision.slice(0, 7);
  return DIGEST.test(revision) ? revision.slice(0, 19) : revision;
}

/**
 * It looks short, and copying it gives all of it.
 * @param {string} revision
 */
export function revisionChip(revision) {
  const short = shortRevision(revision);
  const rest = short !== revision && h("span.rest", {}, revision.slice(short.length));
  return h("samp.revision", { title: revision }, short, rest);
}

/** @param {{ kind: string, namespace: string, name: string }} object */
export function objectName({ kind, namespace, name }) {
  return h("span.object-name", {}, h("span.quiet", {}, `${kind} ${namespace && `${namespace}/`}`), name);
}

/** @param {Operation} operation */
export function stepList({ steps, unchanged, omitted }) {
  const row = (/** @type {Step} */ step) =>
    h(
      "li",
      { "data-health": TONES[step.phase] },
      icon(TONES[step.phase]),
      objectName(step),
      h("span.quiet", {}, step.message),
    );
  const rest = [omitted > 0 && `${omitted} more`, unchanged > 0 && `${unchanged} unchanged`].filter(Boolean).join(", ");
  return h("ul.steps", {}, steps.map(row), rest && h("li.quiet", {}, rest));
}
