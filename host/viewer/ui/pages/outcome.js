// What a confirmation says would come of an action.

import { h } from "../dom.js";
import { age } from "../parts/badges.js";
import { objectName, revisionChip, stepList } from "../parts/revisions.js";
import { nameOf } from "./draft.js";

/** @import { Draft } from "./draft.js" */

const VERBS = { create: "Create", update: "Update", prune: "Delete", keep: "Keep" };
const TONES = { create: "Healthy", update: "Missing", prune: "Degraded", keep: "None" };

/** @param {HistoryEntry} entry */
export function sourcesOf({ revisions, sources }) {
  return revisions.map((revision, at) => h("p.source", {}, revisionChip(revision), h("small", {}, sources[at])));
}

/**
 * @param {Draft} draft
 * @param {() => void} draw
 */
export function outcome(draft, draw) {
  return h(
    "div.outcome",
    {},
    destination(draft),
    deletions(draft),
    draft.isPreviewed ? changes(draft, draw) : rehearsal(draft),
  );
}

/** @param {Draft} draft */
function destination(draft) {
  const entries = draft.tree.history ?? [];
  const [current, target] = [entries[0], entries.find((entry) => entry.id === draft.value("history"))];
  if (!current || !target) return null;
  const side = (/** @type {string} */ label, /** @type {HistoryEntry} */ entry) => [
    h("dt", {}, label),
    h(
      "dd",
      {},
      sourcesOf(entry),
      h("small", {}, `Entry ${entry.id}${entry.user && `, by ${entry.user}`}, `, age(entry.time, " ago")),
    ),
  ];
  return h("dl.journey", {}, side("From", current), side("To", target));
}

/** @param {Draft} draft */
function deletions(draft) {
  const row = (/** @type {[string, string, string]} */ [kind, namespace, name]) =>
    h("li", { "data-health": "Degraded" }, h("span.verb", {}, "Delete"), objectName({ kind, namespace, name }));
  const all = draft.action.shown?.deletes ?? [];
  return all.length > 0 && h("ul.steps.deletions", {}, all.map(row));
}

/**
 * @param {Draft} draft
 * @param {() => void} draw
 */
function changes(draft, draw) {
  const { changes, omitted, stale } = draft.tree.preview;
  const row = (/** @type {Change} */ change) => {
    const [name, isIncluded, isDeletion] = [nameOf(change), draft.includes(change), change.change === "prune"];
    const onchange = () => {
      if (!draft.skipped.delete(name)) draft.skipped.add(name);
      draw();
    };
    const isLocked = !draft.isChoosable(change) || (isDeletion && !draft.prunes);
    const box = { type: "checkbox", checked: isIncluded, disabled: isLocked, onchange };
    const remark = isDeletion && !draft.prunes ? "It stays, unless you prune" : (change.held ?? change.note);
    return h(
      "li",
      { "data-key": name, "data-health": isIncluded ? TONES[change.change] : "None", "data-included": isIncluded },
      h(
        "label",
        {},
        draft.argument("objects") && h("input", box),
        h("span.verb", {}, VERBS[change.change]),
        objectName(change),
      ),
      remark && h("small", {}, remark),
    );
  };
  const deletionsFirst = changes.toSorted(
    (one, other) => Number(other.change === "prune") - Number(one.change === "prune"),
  );
  const count = (/** @type {boolean} */ isDeletion) =>
    changes.filter((change) => draft.includes(change) && (change.change === "prune") === isDeletion).length;
  const totals = changes.length ? `${count(false)} to apply, ${count(true)} to delete` : !stale && "Nothing differs";
  const doubt = stale ?? (omitted > 0 && `${omitted} more have no room here`);
  const limit = draft.argument("deletions") ? " Nothing is deleted that is not listed." : "";
  return [
    h("p.totals", {}, h("strong", {}, totals), draft.action.shown?.revisions.map(revisionChip)),
    changes.length > 0 && h("ul.steps.changes", {}, deletionsFirst.map(row)),
    doubt && h("p.remark", { "data-health": "Missing" }, `The list may not be whole: ${doubt}.${limit}`),
  ];
}

/** @param {Draft} draft */
function rehearsal(draft) {
  const result = draft.rehearsed;
  if (!result)
    return draft.needsRehearsal && h("p.quiet", {}, "Only a dry run can list what this would apply and delete.");
  return [h("p.totals", {}, h("strong", {}, "What it would do"), result.revisions.map(revisionChip)), stepList(result)];
}
