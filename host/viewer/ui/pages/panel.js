// One object, beside the tree: its conditions, diff, YAML, Events and logs.

import { find, h } from "../dom.js";
import { Feed, jsonLines } from "../feed.js";
import { age, healthBadge, syncBadge } from "../parts/badges.js";
import { chosenTab, tabs } from "../parts/controls.js";
import { icon, kindIcon } from "../parts/icons.js";
import { absent, blank, gapNotices, loading } from "../parts/notices.js";
import { reasonInTree } from "../parts/reasons.js";
import { choose, chosen, isOpen, parentLink } from "../route.js";
import { containerList } from "./containers.js";
import { changeOf, diffPart } from "./diff.js";
import { loggedPod, logs } from "./logs.js";
import { isPod } from "./pods.js";
import { highlighted } from "./yaml.js";

/** @import { Child } from "../dom.js" */

/** @type {Feed<Detail>} */
const feed = new Feed(() => jsonLines((detail) => detail));

export function closePanel() {
  find(".node[aria-current]")?.focus();
  choose({ object: null, server: null, tab: null, container: null, previous: null });
}

/**
 * The nearest parent above an object on another cluster, whose record leads there.
 * @param {TreeNode} node
 * @param {TreeNode[]} nodes
 */
function parentOf(node, nodes) {
  let owner = node;
  for (const each of nodes.slice(0, nodes.indexOf(node) + 1).reverse()) {
    if (owner.server && each.depth < owner.depth) owner = each;
  }
  return owner === node ? chosen("parent") : owner.id;
}

/** @param {Tree} tree */
export function panel(tree) {
  const node = tree.nodes.find(isOpen) ?? loggedPod();
  const close = h("button.plain", { type: "button", "aria-label": "Close", onclick: closePanel }, icon("close"));
  if (!node) {
    const gone = blank("Missing", "Not in the tree", `${chosen("object").split("/")[3]} has gone, or cannot be seen.`);
    return h("aside.panel", { "aria-label": "Object" }, h("header", {}, h("div.grow"), close), gone);
  }
  const place = { parent: parentOf(node, tree.nodes), object: node.id, server: node.server };
  const detailed = (/** @type {(detail: Detail) => Child[]} */ draw) => () => {
    const detail = feed.read("object", place);
    if (!detail) return [loading()];
    return detail.yaml === null ? [absent(node.id, detail.gaps)] : draw(detail);
  };
  const first = { id: "", title: "Summary", draw: detailed((detail) => summary(node, detail, tree.nodes)) };
  /** @type {[typeof first, ...(typeof first)[]]} */
  let parts = [
    first,
    { id: "yaml", title: "YAML", draw: detailed((detail) => [highlighted(detail.yaml ?? "")]) },
    { id: "events", title: "Events", draw: detailed(events) },
  ];
  if (isPod(node)) parts.push({ id: "logs", title: "Logs", draw: () => logs(node, place, !tree.nodes.includes(node)) });
  const change = changeOf(node, tree.preview);
  if (change) {
    const diff = { id: "diff", title: "Diff", draw: () => diffPart(change, tree.preview) };
    // One that does not exist, or cannot be seen, has nothing else to show.
    parts = node.created ? [first, diff, ...parts.slice(1)] : [diff];
  }
  const part = chosenTab("tab", parts);
  const name = h("div.grow", {}, h("h2", {}, node.name), h("p.quiet", {}, node.kind));
  return h(
    "aside.panel",
    { "aria-label": "Object" },
    h("header", {}, kindIcon(node), name, close),
    tabs("tab", "Parts", parts),
    h("div.part", { "data-key": `${part.id} ${node.id}`, tabindex: 0 }, part.draw()),
  );
}

/**
 * @param {TreeNode} node
 * @param {Detail} detail
 * @param {TreeNode[]} nodes
 */
function summary(node, { labels, conditions }, nodes) {
  /** @type {[string, Child][]} */
  const facts = [
    ["Health", healthBadge(node.health)],
    ["Sync", syncBadge(node.sync)],
    ["Ready", node.ready],
    ["Namespace", node.namespace],
    ["Cluster", node.server],
    ["Node", node.nodeName],
    ["Reconciler", node.reconcilers.join(", ")],
    ["Created", age(node.created, " ago")],
  ];
  const hasOwnTree = node.depth > 0 && node.reconcilers.length > 0;
  const label = (/** @type {[string, string]} */ [key, value]) => h("li", {}, `${key}: `, h("strong", {}, value));
  const condition = (/** @type {Remark} */ each) =>
    remark(
      each,
      h("strong", {}, each.type),
      each.status && h("span.count", {}, each.status),
      h("span.quiet", {}, each.reason),
    );
  return [
    node.message && h("p.remark", { "data-health": node.health }, reasonInTree(node.message, nodes)),
    h(
      "dl",
      {},
      facts.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])),
    ),
    hasOwnTree && h("a.button", { href: parentLink(node.id) }, "Open its tree"),
    containerList(node),
    conditions.length > 0 &&
      h("section", {}, h("h3", {}, "Conditions"), h("ul.remarks", {}, conditions.map(condition))),
    labels.length > 0 && h("section", {}, h("h3", {}, "Labels"), h("ul.labels", {}, labels.map(label))),
  ];
}

/** @param {Detail} detail */
function events({ events, gaps }) {
  const event = (/** @type {Remark} */ each) => {
    const reason = each.type === "Warning" ? healthBadge("Degraded", each.reason) : h("strong", {}, each.reason);
    return remark(each, reason, each.count > 1 && h("span.count", {}, `${each.count} times`));
  };
  const none = !gaps.length && blank("Job", "No Events", "A cluster usually keeps them for an hour.");
  return [gapNotices(gaps), events.length ? h("ul.remarks", {}, events.map(event)) : none];
}

/**
 * @param {Remark} remark
 * @param {Child[]} heading
 */
function remark({ time, message }, ...heading) {
  return h("li", {}, h("header", {}, heading, age(time, " ago")), message && h("p", {}, message));
}
