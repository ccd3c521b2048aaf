// One parent: its state and actions, over its tree, its Pods or a list that an action chooses from.

import { h } from "../dom.js";
import { Feed, jsonLines } from "../feed.js";
import { age, healthBadge, syncBadge, titled } from "../parts/badges.js";
import { chosenTab, searchBox, tabs, toggle } from "../parts/controls.js";
import { kindIcon } from "../parts/icons.js";
import { absent, blank, gapNotices, loading } from "../parts/notices.js";
import { findNamed, reasonInTree } from "../parts/reasons.js";
import { chosen, parentLink, redirect } from "../route.js";
import { actionButtons, choiceTable } from "./actions.js";
import { updateConfirmation } from "./confirmation.js";
import { changesTab } from "./diff.js";
import { groupChip } from "./filters.js";
import { historyTable } from "./history.js";
import { loggedPod } from "./logs.js";
import { operationCard } from "./operation.js";
import { panel } from "./panel.js";
import { isPod, podsByNode } from "./pods.js";
import { drawing } from "./tree.js";

/** @typedef {import("../parts/controls.js").Tab & { draw: () => import("../dom.js").Child }} View */

/** @type {Feed<Tree>} */
const feed = new Feed(() => jsonLines((tree) => tree));

export function parentPage() {
  const id = chosen("parent");
  const tree = feed.read("tree", { parent: id });
  const root = tree?.nodes[0];
  const waiting = feed.state === "refused" ? blank("Unknown", "This link names no object", feed.refusal) : loading();
  if (root && chosen("named")) queueMicrotask(() => redirect(findNamed(chosen("named"), tree.nodes)));
  const aside = tree && chosen("object") && (root || loggedPod()) && panel(tree);
  const content = [root ? body(root, tree) : tree ? absent(id, tree.gaps) : waiting, aside];
  return { title: id.split("/")[3] ?? "", gaps: tree?.gaps ?? [], main: h("main.parent", { "data-key": id }, content) };
}

/**
 * @param {TreeNode} root
 * @param {Tree} tree
 */
function body(root, tree) {
  const { nodes, actions, preview, gaps } = tree;
  updateConfirmation(tree);
  const lists = actions.flatMap((action) =>
    action.lists.map((list) => ({
      id: `${action.name}.${list.argument}`,
      title: titled(list.title),
      count: list.entries.length,
      draw: () => choiceTable(tree, action, list),
    })),
  );
  const { history } = tree;
  if (history)
    lists.push({ id: "history", title: "History", count: history.length, draw: () => historyTable(tree, history) });
  /** @type {[View, ...View[]]} */
  const views = [
    { id: "", title: "Tree", count: nodes.length, draw: () => drawing(nodes) },
    changesTab(preview),
    { id: "pods", title: "Pods", count: nodes.filter(isPod).length, draw: () => podsByNode(nodes) },
    ...lists,
  ];
  const view = chosenTab("view", views);
  const filters = ["", "pods"].includes(view.id) && [
    groupChip(),
    toggle("unhealthy", "Only unhealthy"),
    searchBox("Filter objects"),
  ];
  return h(
    "section.family",
    {},
    heading(root, tree),
    root.message &&
      h(
        "p.remark",
        { "data-health": root.health === "Healthy" ? "Missing" : root.health },
        reasonInTree(root.message, nodes),
      ),
    operationCard(tree),
    gapNotices(gaps),
    h("div.view-bar", {}, tabs("view", "Views", views), filters),
    h("div.canvas", { "data-key": view.id }, view.draw()),
  );
}

/**
 * @param {TreeNode} root
 * @param {Tree} tree
 */
function heading(root, tree) {
  const place = root.namespace ? `${root.kind} in ${root.namespace}` : root.kind;
  const title = h("div.title", {}, h("h1", {}, root.name), healthBadge(root.health), syncBadge(root.sync));
  return h(
    "header.heading",
    {},
    kindIcon(root),
    h("div.grow", {}, title, h("p.quiet", {}, `${place} · created `, age(root.created, " ago"), ownerLink(root))),
    h("div.actions", {}, actionButtons(tree, false)),
  );
}

/** @param {TreeNode} root */
function ownerLink({ id, parent }) {
  if (!parent || parent === id) return null;
  const [, kind, , name] = parent.split("/");
  return [" · child of ", h("a", { href: parentLink(parent) }, `${kind} ${name}`)];
}
