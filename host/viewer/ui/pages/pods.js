// A parent's Pods, by the node that they are on.

import { h } from "../dom.js";
import { counted } from "../parts/badges.js";
import { icon } from "../parts/icons.js";
import { blank } from "../parts/notices.js";
import { chooser } from "./filters.js";
import { card } from "./tree.js";

/** @param {Summary} object */
export function isPod(object) {
  return object.id.startsWith("/Pod/");
}

/** @param {TreeNode[]} nodes */
export function podsByNode(nodes) {
  const place = (/** @type {TreeNode} */ pod) =>
    (pod.nodeName || "Not scheduled") + (pod.server && ` on ${pod.server}`);
  const pods = nodes.filter(isPod);
  const groups = [...Map.groupBy(pods.filter(chooser(nodes)), place)].sort(([one], [other]) =>
    one.localeCompare(other),
  );
  const isPartial = nodes.some((node) => node.isFolded);
  const rest = isPartial && "Some parents below this one have their Pods in their own trees.";
  if (!pods.length) return blank("Pod", "No Pods", rest || "None was found in this parent's tree.");
  if (!groups.length) return blank("search", "No Pod matches");
  const isSpread = new Set(pods.map((pod) => pod.namespace)).size > 1;
  const group = (/** @type {[string, TreeNode[]]} */ [name, pods]) =>
    h(
      "section.card.machine",
      { "data-key": name, "aria-label": name },
      h("header", {}, icon("machine"), h("h2", {}, name), h("span.quiet", {}, counted(pods.length, "Pod"))),
      h(
        "div.pods",
        {},
        pods.map((pod) => card(pod, {}, isSpread)),
      ),
    );
  return h("div.machines", {}, rest && h("p.quiet", {}, rest), groups.map(group));
}
