// A parent's Pods, by the node that they are on.

import { h } from "../dom.js";
import { counted } from "../parts/badges.js";
import { icon } from "../parts/icons.js";
import { blank } from "../parts/notices.js";
import { card } from "./tree.js";

/** @param {Summary} object */
export function isPod(object) {
  return object.id.startsWith("/Pod/");
}

/** @param {TreeNode[]} nodes */
export function podsByNode(nodes) {
  const place = (/** @type {TreeNode} */ pod) =>
    (pod.nodeName || "Not scheduled") + (pod.server && ` on ${pod.server}`);
  const groups = [...Map.groupBy(nodes.filter(isPod), place)].sort(([one], [other]) => one.localeCompare(other));
  if (!groups.length) return blank("Pod", "No Pods", "None was found in this parent's tree.");
  const group = (/** @type {[string, TreeNode[]]} */ [name, pods]) =>
    h(
      "section.card.machine",
      { "data-key": name, "aria-label": name },
      h("header", {}, icon("machine"), h("h2", {}, name), h("span.quiet", {}, counted(pods.length, "Pod"))),
      h(
        "div.pods",
        {},
        pods.map((pod) => card(pod)),
      ),
    );
  return h("div.machines", {}, groups.map(group));
}
