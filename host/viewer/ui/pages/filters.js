// Which objects of a tree are drawn: those that the filters choose, with many alike as one card.

import { h } from "../dom.js";
import { needsAttention } from "../parts/badges.js";
import { searched } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { chosen, isOpen, link } from "../route.js";

const MAX_ALIKE = 8;

/** @typedef {TreeNode & { count?: number, group?: string }} Drawn With a count, it stands for that many like it. */

/**
 * Siblings of one kind that own nothing and have nothing to tell.
 * @param {TreeNode[]} nodes
 */
function groups(nodes) {
  /** @type {TreeNode[]} */
  const lastAtDepth = [];
  return Map.groupBy(nodes, (node, at) => {
    lastAtDepth[node.depth] = node;
    const owner = lastAtDepth[node.depth - 1];
    const hasNews = needsAttention(node) || node.change || (node.sync && node.reconcilers.length);
    const isQuiet = (nodes[at + 1]?.depth ?? 0) <= node.depth && !hasNews;
    return owner && isQuiet ? [node.kind, owner.id, node.health, node.server].filter(Boolean).join(" ") : "";
  });
}

/**
 * The test that the search box, "Only unhealthy" and an opened group make together.
 * @param {TreeNode[]} nodes
 */
export function chooser(nodes) {
  const [matches, onlyUnhealthy, group] = [searched(), chosen("unhealthy"), chosen("group")];
  const members = group && new Set(groups(nodes).get(group));
  return (/** @type {TreeNode} */ node) =>
    matches(node) && (!onlyUnhealthy || needsAttention(node)) && (!members || members.has(node));
}

/**
 * Those that are chosen, and their owners.
 * @param {TreeNode[]} nodes
 * @returns {Drawn[]}
 */
export function toDraw(nodes) {
  const isChosen = chooser(nodes);
  let keptDepth = 1;
  const isKept = (/** @type {TreeNode} */ node) => {
    if (!isChosen(node) && node.depth >= keptDepth) return false;
    keptDepth = node.depth;
    return true;
  };
  const kept = nodes.toReversed().filter(isKept).reverse();
  return chosen("q") || chosen("group") ? kept : stacked(kept);
}

/**
 * A large group becomes one card, so that it buries nothing that has something to tell.
 * @param {TreeNode[]} nodes
 */
function stacked(nodes) {
  /** @type {Map<TreeNode, Drawn[]>} */
  const replaced = new Map();
  for (const [group, members] of groups(nodes)) {
    if (!group || members.length <= MAX_ALIKE) continue;
    for (const [at, node] of members.entries()) {
      const stack = at ? [] : [{ ...node, id: group, count: members.length, group }];
      replaced.set(node, isOpen(node) ? [...stack, node] : stack);
    }
  }
  return nodes.flatMap((node) => replaced.get(node) ?? [node]);
}

/** The way out of an opened group. */
export function groupChip() {
  const [kind, owner] = chosen("group").split(" ");
  if (!owner) return null;
  const text = `Only this group: ${kind} of ${owner.split("/")[3]}`;
  return h("a.button.chip", { href: link({ group: null }), title: "Show all" }, text, icon("close"));
}
