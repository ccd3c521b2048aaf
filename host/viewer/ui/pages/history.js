// The operations that succeeded: who, what and when.

import { h } from "../dom.js";
import { age } from "../parts/badges.js";
import { blank } from "../parts/notices.js";
import { actionButton } from "./actions.js";
import { sourcesOf } from "./outcome.js";

const TRUST = "A name is the one that its request gave. The cluster's audit log has the proof.";

/**
 * @param {Tree} tree
 * @param {HistoryEntry[]} entries
 */
export function historyTable(tree, entries) {
  if (!entries.length) return blank("Job", "Nothing in the history yet");
  const buttons = (/** @type {string} */ id) =>
    tree.actions.flatMap((action) => {
      const argument = action.applies && action.arguments.find((each) => each.role === "history");
      return argument ? [actionButton(tree, action, new Map([[argument.name, id]]))] : [];
    });
  const row = (/** @type {HistoryEntry} */ entry, /** @type {number} */ at) =>
    h(
      "tr",
      { "data-key": entry.id },
      h("td", {}, h("strong", {}, entry.id)),
      h("td.what", {}, sourcesOf(entry)),
      h("td.who", {}, entry.user || h("span.quiet", {}, "unknown")),
      h("td.quiet", {}, age(entry.time, " ago")),
      h("td.end", {}, at === 0 ? h("span.badge.current", { "data-health": "Healthy" }, "Current") : buttons(entry.id)),
    );
  const titles = ["Entry", "Revision", "By", "When", ""].map((title) => h("th", {}, title));
  const table = h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, entries.map(row)));
  return h("div.card.choices.history", {}, table, h("small", {}, TRUST));
}
